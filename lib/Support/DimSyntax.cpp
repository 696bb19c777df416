// Prints and parses Dims.
//
//   sum     ::= product (('+' | '-') product)*
//   product ::= factor (('*' | '/') factor)*          '/' rounds down
//   factor  ::= integer | '-' factor | '(' sum ')' | index | '?'? (name |
//   string)
//             | ('min' | 'max' | 'broadcast') '(' sum (',' sum)* ')'
//             | 'load' '(' sum ')'
//   index   ::= 'd' integer

#include "dlc/Support/Dim.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InterleavedRange.h"

using namespace dlc;
using llvm::ParseResult;
using mlir::AsmParser;

static std::optional<unsigned> parseIndexName(StringRef name) {
  unsigned id = 0;
  if (!name.consume_front("d") || name.getAsInteger(10, id))
    return std::nullopt;
  return id;
}

static bool isFunctionName(StringRef name) {
  return name == "min" || name == "max" || name == "broadcast" ||
         name == "load";
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

static void printSymbol(llvm::raw_ostream &os, StringRef name) {
  bool isWord =
      !name.empty() && !llvm::isDigit(name.front()) &&
      llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
  if (isWord && !isFunctionName(name) && !parseIndexName(name)) {
    os << name;
    return;
  }
  os << '"';
  llvm::printEscapedString(name, os);
  os << '"';
}

static void printFactor(llvm::raw_ostream &os, const Dim &dim) {
  const Atom *atom = dim.asAtom();
  if (dim.isConstant() || (atom && atom->kind != Atom::Kind::FloorDiv))
    os << dim;
  else
    os << '(' << dim << ')';
}

static void printAtom(llvm::raw_ostream &os, const Atom &atom) {
  switch (atom.kind) {
  case Atom::Kind::Symbol:
    return printSymbol(os << (atom.isSigned ? "?" : ""), atom.name);
  case Atom::Kind::Index:
    os << 'd' << atom.id;
    return;
  case Atom::Kind::FloorDiv:
    printFactor(os, atom.operands[0]);
    os << " / ";
    return printFactor(os, atom.operands[1]);
  case Atom::Kind::Min:
    os << "min";
    break;
  case Atom::Kind::Max:
    os << "max";
    break;
  case Atom::Kind::Broadcast:
    os << "broadcast";
    break;
  case Atom::Kind::Load:
    os << "load";
    break;
  }
  os << '(' << llvm::interleaved(atom.operands) << ')';
}

llvm::raw_ostream &dlc::operator<<(llvm::raw_ostream &os, const Dim &dim) {
  if (dim.isConstant())
    return os << dim.getConstantTerm();

  bool first = true;
  auto printSign = [&](int64_t value) {
    if (!std::exchange(first, false))
      os << (value < 0 ? " - " : " + ");
    else if (value < 0)
      os << '-';
    return llvm::AbsoluteValue(value);
  };
  for (const Term &term : dim.getTerms()) {
    bool startsNegative = first && term.coefficient < 0;
    uint64_t magnitude = printSign(term.coefficient);
    bool isBare = magnitude == 1 && term.factors.size() == 1 && !startsNegative;
    llvm::ListSeparator times(" * ");
    if (magnitude != 1)
      os << times << magnitude;
    for (const auto &atom : term.factors) {
      os << times;
      if (isBare)
        printAtom(os, *atom);
      else
        printFactor(os, Dim(*atom));
    }
  }
  if (dim.getConstantTerm() != 0) {
    uint64_t magnitude = printSign(dim.getConstantTerm());
    os << magnitude;
  }
  return os;
}

mlir::Diagnostic &dlc::operator<<(mlir::Diagnostic &diagnostic,
                                  const Dim &dim) {
  return diagnostic << Twine(dim.str());
}

std::string Dim::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

std::string dlc::toString(ArrayRef<Dim> dims) {
  return llvm::interleaved_array(dims).str();
}

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

static ParseResult parseCall(AsmParser &parser, StringRef name, Dim &result) {
  bool first = true;
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Paren, [&]() -> ParseResult {
        Dim operand;
        if (parseDim(parser, operand))
          return failure();
        if (std::exchange(first, false))
          result = name == "load" ? loadWord(operand) : operand;
        else if (name == "broadcast")
          result = broadcast(result, operand);
        else
          result = name == "min" ? min(result, operand) : max(result, operand);
        return success();
      });
}

static ParseResult parseFactor(AsmParser &parser, Dim &result) {
  if (succeeded(parser.parseOptionalMinus())) {
    ParseResult parsed = parseFactor(parser, result);
    result = -result;
    return parsed;
  }
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseDim(parser, result) || parser.parseRParen());

  bool isSigned = succeeded(parser.parseOptionalQuestion());
  std::string quoted;
  StringRef word;
  if (succeeded(parser.parseOptionalString(&quoted))) {
    result = Dim::symbol(quoted, isSigned);
  } else if (succeeded(parser.parseOptionalKeyword(&word))) {
    if (isFunctionName(word))
      return parseCall(parser, word, result);
    std::optional<unsigned> id = parseIndexName(word);
    result = id ? Dim::index(*id) : Dim::symbol(word, isSigned);
  } else {
    uint64_t value = 0;
    if (parser.parseInteger(value))
      return failure();
    result = static_cast<int64_t>(value);
  }
  return success();
}

static ParseResult parseProduct(AsmParser &parser, Dim &result) {
  if (parseFactor(parser, result))
    return failure();
  while (true) {
    bool multiplies = succeeded(parser.parseOptionalStar());
    if (!multiplies && failed(parser.parseOptionalSlash()))
      return success();
    Dim factor;
    if (parseFactor(parser, factor))
      return failure();
    result = multiplies ? result * factor : floorDiv(result, factor);
  }
}

ParseResult dlc::parseDim(AsmParser &parser, Dim &result) {
  if (parseProduct(parser, result))
    return failure();
  while (true) {
    bool adds = succeeded(parser.parseOptionalPlus());
    if (!adds && failed(parser.parseOptionalMinus()))
      return success();
    Dim term;
    if (parseProduct(parser, term))
      return failure();
    result += adds ? term : -term;
  }
}

ParseResult dlc::parseDims(AsmParser &parser, Shape &result) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parseDim(parser, result.emplace_back());
  });
}
