// Builds the syntax tree of a file, by recursive descent. docs/language.md has
// the grammar.

#include "Parser.h"
#include "Lexer.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::lang;
using Kind = Expression::Kind;
using Expressions = std::vector<Expression>;

/// Of the tree, so that all who walk it can recurse.
static constexpr int maxHeight = 256;

static constexpr StringRef reductions[] = {
    "all", "any",  "argmax", "argmin", "logsumexp",
    "max", "mean", "min",    "prod",   "sum"};

namespace {

enum Precedence : uint8_t {
  None,
  Or,
  And,
  Not,
  Compare,
  BitwiseOr,
  BitwiseXor,
  BitwiseAnd,
  Shift,
  Add,
  Multiply,
  Negate,
  Power
};

class Parser {
public:
  Parser(StringRef text, Sources &sources)
      : sources(sources), tokens(tokenize(text, sources)), next(tokens.data()) {
  }

  Block parseStatements(Loop *loop = nullptr);
  File parseFile();

private:
  Block parseBlock(Loop *loop = nullptr);
  Statement parseStatement();
  Statement parseSimpleStatement();
  Definition parseDefinition();
  Parameter parseParameter();
  If parseIf();
  Loop parseLoop();
  Import parseImport();
  Train parseTrain();
  void skipStatement(const Token *start);

  Expression
      parseTuple(Expression (Parser::*parseItem)() = &Parser::parseExpression);
  Expression parseExpression();
  Expression parseOperation(Precedence above);
  Expression parsePostfix();
  Expression parsePrimary();
  Expression parseList();
  Expression parseItem();
  Expression parseArgument();
  Expression parseSubscript();
  Expression parseTarget();
  Expression asReduction(Expression call);

  /// Items between the bracket just taken and `closing`.
  template <typename Item>
  std::vector<Item> parseItems(StringRef closing, Item (Parser::*parseOne)());

  /// Outside brackets, the end of a line ends an expression.
  bool isCutOff() const { return next->startsLine && !isInBrackets; }
  bool sees(StringRef text) const { return next->text == text; }
  bool take(StringRef text) { return sees(text) && ++next; }
  bool takeOnLine(StringRef text) { return !isCutOff() && take(text); }
  bool endsStatement() const {
    return next->startsLine || sees(";") || sees("}");
  }
  void expect(StringRef text) {
    if (!take(text))
      failExpecting("'" + text + "'");
  }
  StringRef expectName() {
    if (next->kind != Token::Kind::Name)
      failExpecting("a name");
    return next++->text;
  }
  void descend() {
    if (++height > maxHeight)
      fail(next->text, "this is nested more than " + Twine(maxHeight) +
                           " deep; give its parts names");
  }

  /// A node that reaches from `start` to the last token taken.
  template <typename... Operands>
  Expression make(Kind kind, StringRef token, const Token *start,
                  Operands... operands) const {
    Expression node{kind, token,
                    StringRef(start->text.begin(),
                              next[-1].text.end() - start->text.begin())};
    (append(node, std::move(operands)), ...);
    return node;
  }
  static void append(Expression &node, Expression operand) {
    node.operands.push_back(std::move(operand));
  }
  static void append(Expression &node, Expressions operands) {
    llvm::move(operands, std::back_inserter(node.operands));
  }

  [[noreturn]] void fail(Place place, const Twine &message,
                         ArrayRef<Note> notes = {}) {
    sources.error(place, message, notes);
    throw Abandoned();
  }
  [[noreturn]] void failExpecting(const Twine &what, ArrayRef<Note> notes = {});

  Sources &sources;
  std::vector<Token> tokens;
  const Token *next;
  bool isInBrackets = false;
  int height = 0;
};

} // namespace

File lang::parse(StringRef text, Sources &sources) {
  return Parser(text, sources).parseFile();
}

void Parser::failExpecting(const Twine &what, ArrayRef<Note> notes) {
  if (next->kind == Token::Kind::Invalid)
    throw Abandoned();
  if (next->startsLine && next != tokens.data())
    fail(next[-1].text.take_back(0), "expected " + what, notes);
  fail(next->text, "expected " + what + ", not '" + next->text + "'", notes);
}

template <typename Item>
std::vector<Item> Parser::parseItems(StringRef closing,
                                     Item (Parser::*parseOne)()) {
  Note opening{next[-1].text, "to match this"};
  llvm::SaveAndRestore inside(isInBrackets, true);
  std::vector<Item> items;
  while (!take(closing)) {
    items.push_back((this->*parseOne)());
    if (!sees(closing) && !take(","))
      failExpecting("',' or '" + closing + "'", opening);
  }
  return items;
}

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

File Parser::parseFile() {
  File file{parseStatements()};
  while (take("}")) {
    sources.error(next[-1].text, "this '}' closes nothing");
    parseStatements();
  }
  return file;
}

Block Parser::parseStatements(Loop *loop) {
  Block block;
  while (!sees("}") && next->kind != Token::Kind::End) {
    const Token *start = next;
    try {
      if (take(";"))
        continue;
      if (loop && take("break")) {
        expect("if");
        loop->exit = parseExpression();
        if (!sees("}"))
          fail(start->text,
               "'break if' must be the last statement of its loop");
        continue;
      }
      block.push_back(parseStatement());
      if (!endsStatement())
        failExpecting("the end of the line");
    } catch (const Abandoned &) {
      skipStatement(start);
    }
  }
  return block;
}

/// Goes on at the first line that is outside the statement's braces, and is not
/// indented further than the statement.
void Parser::skipStatement(const Token *start) {
  auto getIndent = [&](const Token *token) {
    const char *line = token->text.begin();
    while (line != tokens.front().text.begin() && line[-1] != '\n')
      --line;
    return token->text.begin() - line;
  };
  const Token *reached = next;
  int braces = 0;
  for (next = start; next->kind != Token::Kind::End; ++next) {
    if (braces == 0 && next != start && next >= reached &&
        (sees("}") || (next->startsLine && !sees(")") && !sees("]") &&
                       getIndent(next) <= getIndent(start))))
      return;
    braces += sees("{") - sees("}");
  }
}

Block Parser::parseBlock(Loop *loop) {
  llvm::SaveAndRestore restoreHeight(height);
  descend();
  expect("{");
  Note opening{next[-1].text, "to match this"};
  Block block = parseStatements(loop);
  if (!take("}"))
    failExpecting("'}'", opening);
  return block;
}

Statement Parser::parseStatement() {
  StringRef keyword = next->text;
  // These two are keywords only here, since they make good names.
  bool isBeforeName = next[1].kind == Token::Kind::Name && !next[1].startsLine;
  if (sees("export") || sees("fn") || (sees("model") && isBeforeName))
    return parseDefinition();
  if (sees("train") && isBeforeName)
    return parseTrain();
  if (sees("for") || sees("while"))
    return parseLoop();
  if (take("import"))
    return parseImport();
  if (take("if"))
    return parseIf();
  if (take("return"))
    return Return{keyword, endsStatement() ? Expression() : parseTuple()};
  if (sees("break"))
    fail(keyword, "a loop can end early only by 'break if CONDITION', as its "
                  "last statement");
  if (take("assert")) {
    Assert check{parseExpression()};
    while (takeOnLine(","))
      check.message.push_back(parseExpression());
    return check;
  }
  if (next->kind == Token::Kind::Name && isBeforeName)
    fail(keyword,
         "'" + keyword + "' starts no statement" +
             (keyword == "def" ? "; did you mean 'fn'?"
              : keyword == "class"
                  ? "; did you mean 'model'?"
                  : suggest(keyword, {"assert", "export", "import", "model",
                                      "return", "train", "while", "for"})));
  return parseSimpleStatement();
}

Statement Parser::parseSimpleStatement() {
  Expression target = parseTuple();
  for (StringRef operation :
       {"=", ":=", "+=", "-=", "*=", "/=", "&=", "|=", "^=", "<<=", ">>="})
    if (takeOnLine(operation))
      return Assignment{std::move(target), next[-1].text, parseTuple()};
  return target;
}

Definition Parser::parseDefinition() {
  Definition definition{.isExported = take("export")};
  definition.isModel = !definition.isExported && take("model");
  if (!definition.isModel)
    expect("fn");
  definition.name = expectName();
  if (!definition.isModel || sees("(")) {
    expect("(");
    definition.parameters = parseItems(")", &Parser::parseParameter);
  }
  if (!definition.isModel && take("->")) {
    if (take("("))
      definition.results = parseItems(")", &Parser::parseParameter);
    else
      definition.results.push_back({.type = parsePostfix()});
  }
  if (!definition.isModel && take("="))
    definition.body.emplace_back(Return{next[-1].text, parseTuple()});
  else if (sees("{") || !sources.isBuiltIn(definition.name))
    definition.body = parseBlock();
  else
    definition.isPrimitive = true;
  return definition;
}

Parameter Parser::parseParameter() {
  Parameter parameter{.takesRest = take("*")};
  if (next->kind == Token::Kind::Name && next[1].text == "[")
    return {.type = parsePostfix()};
  parameter.name = expectName();
  if (take(":"))
    parameter.type = parsePostfix();
  if (take("="))
    parameter.fallback = parseExpression();
  return parameter;
}

If Parser::parseIf() {
  llvm::SaveAndRestore restoreHeight(height);
  descend();
  If choice{parseExpression(), parseBlock()};
  if (!take("else"))
    return choice;
  if (take("if"))
    choice.otherwise.emplace_back(parseIf());
  else
    choice.otherwise = parseBlock();
  return choice;
}

Loop Parser::parseLoop() {
  Loop loop{next++->text};
  if (loop.keyword == "for")
    loop.target = parseTarget();
  loop.source = parseExpression();
  loop.body = parseBlock(&loop);
  return loop;
}

/// What is between `for` and the source.
Expression Parser::parseTarget() {
  Expression target = parseTuple(&Parser::parsePrimary);
  expect("in");
  return target;
}

Import Parser::parseImport() {
  if (next->kind != Token::Kind::Name && next->kind != Token::Kind::String)
    failExpecting("a name, or a path in quotes");
  Import import{next->text, parsePrimary()};
  if (import.source.is(Kind::String) || sees("as")) {
    expect("as");
    import.name = expectName();
  }
  return import;
}

Train Parser::parseTrain() {
  Train train{next++->text, parsePostfix()};
  expect("{");
  while (!take("}")) {
    const Token *start = next;
    StringRef name = expectName();
    expect("=");
    train.settings.push_back(
        make(Kind::Keyword, name, start, parseExpression()));
    if (!take(",") && !take(";") && !endsStatement())
      failExpecting("',' or '}'");
  }
  return train;
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

Expression Parser::parseTuple(Expression (Parser::*parseItem)()) {
  const Token *start = next;
  Expressions items;
  do
    items.push_back((this->*parseItem)());
  while (takeOnLine(","));
  return items.size() == 1
             ? std::move(items.front())
             : make(Kind::List, start->text, start, std::move(items));
}

Expression Parser::parseExpression() {
  llvm::SaveAndRestore restoreHeight(height);
  descend();
  const Token *start = next;
  Expression value = parseOperation(None);
  if (!takeOnLine("if"))
    return value;
  StringRef keyword = next[-1].text;
  Expression condition = parseOperation(None);
  expect("else");
  return make(Kind::Conditional, keyword, start, std::move(value),
              std::move(condition), parseExpression());
}

static Precedence getPrecedence(StringRef operation) {
  return llvm::StringSwitch<Precedence>(operation)
      .Case("or", Or)
      .Case("and", And)
      .Cases({"==", "!=", "<", "<=", ">", ">="}, Compare)
      .Case("|", BitwiseOr)
      .Case("^", BitwiseXor)
      .Case("&", BitwiseAnd)
      .Cases({"<<", ">>"}, Shift)
      .Cases({"+", "-"}, Add)
      .Cases({"*", "/", "//", "%", "@"}, Multiply)
      .Case("**", Power)
      .Default(None);
}

Expression Parser::parseOperation(Precedence above) {
  llvm::SaveAndRestore restoreHeight(height);
  const Token *start = next;
  Expression lhs;
  if (take("not") || take("-") || take("~")) {
    descend();
    lhs = make(Kind::Unary, start->text, start,
               parseOperation(start->text == "not" ? Not : Negate));
  } else {
    lhs = parsePostfix();
  }
  for (Precedence last = None;
       !isCutOff() && getPrecedence(next->text) > above;) {
    descend();
    StringRef operation = next++->text;
    if ((operation == "&" || operation == "|") && sees(operation))
      fail(operation, "conditions are joined with 'and' and 'or'");
    if (std::exchange(last, getPrecedence(operation)) == Compare &&
        last == Compare)
      fail(operation, "comparisons do not chain; join them with 'and'");
    Expression rhs = parseOperation(last == Power ? Negate : last);
    lhs = make(Kind::Binary, operation, start, std::move(lhs), std::move(rhs));
  }
  return lhs;
}

Expression Parser::parsePostfix() {
  llvm::SaveAndRestore restoreHeight(height);
  const Token *start = next;
  for (Expression base = parsePrimary();; descend()) {
    StringRef token = base.token;
    if (takeOnLine(".")) {
      base = make(Kind::Member, expectName(), start, std::move(base));
    } else if (takeOnLine("(")) {
      Expressions arguments = parseItems(")", &Parser::parseArgument);
      base = asReduction(make(Kind::Call, token, start, std::move(base),
                              std::move(arguments)));
    } else if (takeOnLine("[")) {
      Expressions subscripts = parseItems("]", &Parser::parseSubscript);
      base = make(Kind::Subscript, token, start, std::move(base),
                  std::move(subscripts));
    } else {
      return base;
    }
  }
}

Expression Parser::asReduction(Expression call) {
  const Expression &head = call[0];
  if (!head.is(Kind::Subscript) || !head[0].is(Kind::Name) ||
      !llvm::is_contained(reductions, head.token))
    return call;
  for (const Expression &index : head.getRest())
    if (index.getIndexName().empty())
      fail(index, "expected an index, such as 'k' or 'k < n'");
  if (head.getRest().empty() || call.getRest().size() != 1 ||
      call[1].is(Kind::Keyword) || call[1].is(Kind::Spread))
    fail(call, "a reduction takes indices and one term, as in '" + head.token +
                   "[k](x[k])'");
  Expression reduction{Kind::Reduction, head.token, call.extent,
                       head.getRest()};
  append(reduction, std::move(call.operands[1]));
  return reduction;
}

Expression Parser::parsePrimary() {
  const Token *start = next;
  auto leaf = [&](Kind kind) { return make(kind, next++->text, start); };
  switch (next->kind) {
  case Token::Kind::Name:
    return leaf(Kind::Name);
  case Token::Kind::Integer:
    return leaf(Kind::Integer);
  case Token::Kind::Float:
    return leaf(Kind::Float);
  case Token::Kind::String:
    return leaf(Kind::String);
  default:
    break;
  }
  if (sees("true") || sees("false") || sees("none"))
    return leaf(Kind::Constant);
  if (take("["))
    return parseList();
  if (!take("("))
    failExpecting("an expression");
  Expressions items = parseItems(")", &Parser::parseItem);
  if (items.size() != 1 || next[-2].text == "," || items[0].is(Kind::Spread))
    return make(Kind::List, start->text, start, std::move(items));
  items[0].extent = make(Kind::Absent, "", start).extent;
  return std::move(items[0]);
}

Expression Parser::parseList() {
  const Token *start = next - 1;
  Expressions items = parseItems("]", &Parser::parseItem);
  return make(Kind::List, start->text, start, std::move(items));
}

/// A comprehension is an item that stands for many.
Expression Parser::parseItem() {
  const Token *start = next;
  if (take("*"))
    return make(Kind::Spread, start->text, start, parseExpression());
  Expression item = parseExpression();
  if (!take("for"))
    return item;
  StringRef keyword = next[-1].text;
  Expression target = parseTarget();
  Expression items = make(Kind::Comprehension, keyword, start, std::move(item),
                          std::move(target), parseOperation(None));
  return make(Kind::Spread, keyword, start, std::move(items));
}

Expression Parser::parseArgument() {
  const Token *start = next;
  if (next->kind == Token::Kind::Name && next[1].text == "=") {
    next += 2;
    return make(Kind::Keyword, start->text, start, parseExpression());
  }
  // As in Python, a comprehension is one argument.
  Expression item = parseItem();
  return std::move(item.token == "for" ? item.operands.front() : item);
}

Expression Parser::parseSubscript() {
  const Token *start = next;
  if (take("..."))
    return make(Kind::Ellipsis, start->text, start);
  if (sees("*"))
    return parseItem();
  auto parseBound = [&] {
    return sees(":") || sees(",") || sees("]") ? Expression()
                                               : parseExpression();
  };
  Expression first = sees(":") ? Expression() : parseExpression();
  if (!take(":"))
    return first;
  StringRef colon = next[-1].text;
  Expression stop = parseBound();
  return make(Kind::Slice, colon, start, std::move(first), std::move(stop),
              take(":") ? parseBound() : Expression());
}
