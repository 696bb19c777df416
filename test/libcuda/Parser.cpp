// Reads a module of PTX: its directives, variables and kernels.

#include "Decoder.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <utility>

using namespace standin;

/// As a float of any width it is NaN or huge, and as an address it is nowhere.
static constexpr uint64_t garbage = 0x7ffbdead7ffbfead;

namespace {
struct Declaration {
  std::string name;
  Type type{};
  size_t alignment = 0, size = 0;
  bool isUnsized = false;
};

struct Statement {
  Instruction instruction;
  std::string guard, opcode;
  std::vector<Operand> operands;
};

class Parser {
public:
  Parser(std::string_view text, Program &module, GlobalMemory &memory,
         int device)
      : text(text), module(module), memory(memory), device(device) {
    advance();
  }

  void parseModule();

private:
  std::string advance();
  bool take(std::string_view wanted) {
    return token == wanted && !advance().empty();
  }
  void expect(std::string_view wanted) {
    if (!take(wanted))
      throw Fault("expected '" + std::string(wanted) + "' before '" + token +
                  "'");
  }

  Declaration parseDeclaration();
  void parseGlobal();
  void parseKernel();
  void parseRegisters(Scope &scope);
  Statement parseStatement(std::string first, size_t start);

  std::string_view text;
  size_t tokenStart = 0, position = 0;
  std::string token;
  Program &module;
  GlobalMemory &memory;
  int device;
  bool isForHopper = false;
  std::map<std::string, uint64_t, std::less<>> globals;
  std::vector<Declaration> sharedVariables;
};
} // namespace

Program::Program(std::string_view ptx, GlobalMemory &memory, int device) {
  Parser(ptx, *this, memory, device).parseModule();
}

/// Gives the current token, and moves on.
std::string Parser::advance() {
  while (position < text.size() &&
         (std::isspace(text[position]) || text.substr(position, 2) == "//"))
    position = text[position] == '/'
                   ? std::min(text.find('\n', position), text.size())
                   : position + 1;
  auto isInWord = [](char c) {
    return std::isalnum(c) || std::strchr("_$%.-", c);
  };
  tokenStart = position;
  while (position < text.size() &&
         (isInWord(text[position]) || text.substr(position, 2) == "::"))
    position += text[position] == ':' ? 2 : 1;
  if (position == tokenStart && position < text.size())
    ++position;
  if (token.empty() && tokenStart == text.size())
    throw Fault("the text ends too soon");
  return std::exchange(token, text.substr(tokenStart, position - tokenStart));
}

void Parser::parseModule() {
  expect(".version");
  advance();
  expect(".target");
  isForHopper = token == "sm_90a";
  module.capability =
      std::strtol(advance().erase(0, std::strlen("sm_")).c_str(), nullptr, 10);
  expect(".address_size");
  expect("64");
  while (!token.empty()) {
    if (take(".visible") || take(".extern"))
      continue;
    if (take(".entry")) {
      parseKernel();
    } else if (take(".shared")) {
      sharedVariables.push_back(parseDeclaration());
      expect(";");
    } else if (take(".global")) {
      parseGlobal();
    } else {
      throw Fault("unknown directive " + token);
    }
  }
}

Declaration Parser::parseDeclaration() {
  Declaration declaration;
  bool isPointer = false;
  while (token.starts_with('.')) {
    std::string word = advance();
    if (word == ".align" && isPointer)
      advance();
    else if (word == ".align")
      declaration.alignment = parseLiteral(advance());
    else if (word == ".ptr" || (isPointer && word == ".global"))
      isPointer = true;
    else if (std::optional<Type> type = Type::parse(word.substr(1)))
      declaration.type = *type;
    else
      throw Fault("unknown directive " + word);
  }
  declaration.name = advance();
  declaration.size = declaration.type.bits / 8;
  declaration.alignment =
      std::max<size_t>({declaration.alignment, declaration.size, 1});
  if (take("[")) {
    declaration.isUnsized = token == "]";
    declaration.size *= declaration.isUnsized ? 0 : parseLiteral(advance());
    expect("]");
  }
  return declaration;
}

void Parser::parseGlobal() {
  Declaration variable = parseDeclaration();
  uint64_t address = memory.allocate(variable.size, device);
  module.variables.push_back(globals[variable.name] = address);
  Region &region = memory.get(address);
  region.isVariable = true;
  std::memset(region.get(0, variable.size), 0, variable.size);
  if (take("=")) {
    take("{");
    size_t size = variable.type.bits / 8, offset = 0;
    do {
      uint64_t value = parseLiteral(advance());
      std::memcpy(region.get(std::exchange(offset, offset + size), size),
                  &value, size);
    } while (take(","));
    take("}");
  }
  expect(";");
}

/// Gives each variable no more alignment than it asks for, and the dynamic part
/// the last place.
static void placeShared(std::vector<Declaration> variables, Scope &scope) {
  std::ranges::sort(variables, std::less(), &Declaration::isUnsized);
  size_t &end = scope.kernel.staticSharedBytes;
  for (const Declaration &variable : variables) {
    while (end % (2 * variable.alignment) != variable.alignment)
      ++end;
    scope.symbols[variable.name] = std::exchange(end, end + variable.size);
  }
}

void Parser::parseKernel() {
  std::string name = advance();
  Kernel &kernel = module.kernels[name];
  kernel.name = name;
  kernel.isForHopper = isForHopper;
  Scope scope{kernel, {}, globals, {}, {}};
  for (std::string special : {"%tid.", "%ntid.", "%ctaid.", "%nctaid."})
    for (char axis : {'x', 'y', 'z'})
      scope.registers[special + axis] = {scope.addRegister(0), 32};
  scope.registers["%laneid"] = {scope.addRegister(0), 32};

  expect("(");
  while (take(".param")) {
    Declaration parameter = parseDeclaration();
    size_t &end = kernel.parameterBytes;
    end += -end % parameter.alignment;
    scope.symbols[parameter.name] = kernel.parameters.emplace_back(end);
    end += parameter.size;
    take(",");
  }
  expect(")");
  while (token == ".reqntid" || token == ".maxntid") {
    unsigned &threads =
        advance() == ".reqntid" ? kernel.requiredThreads : kernel.maxThreads;
    for (threads = parseLiteral(advance()); take(",");)
      threads *= parseLiteral(advance());
  }

  if (take(".minnctapersm"))
    advance();

  expect("{");
  std::vector<Statement> statements;
  std::vector<Declaration> shared = sharedVariables;
  for (int depth = 1; depth > 0;) {
    size_t start = tokenStart;
    std::string first = advance();
    if (first == "{" || first == "}") {
      depth += first == "{" ? 1 : -1;
    } else if (first == ".reg") {
      parseRegisters(scope);
    } else if (first == ".shared") {
      shared.push_back(parseDeclaration());
      expect(";");
    } else if (first == ".pragma") {
      while (advance() != ";") {
      }
    } else if (first.starts_with('.')) {
      throw Fault("unknown directive " + first);
    } else if (take(":")) {
      scope.labels[first] = statements.size();
    } else {
      statements.push_back(parseStatement(first, start));
    }
  }
  placeShared(shared, scope);

  for (auto &[instruction, guard, opcode, operands] : statements) {
    try {
      if (!guard.empty() && !scope.registers.contains(guard))
        throw Fault("unknown name '" + guard + "'");
      instruction.isGuarded = !guard.empty();
      instruction.guard = guard.empty() ? 0 : scope.registers[guard].number;
      Decoder(scope, opcode, std::move(operands), instruction).decode();
    } catch (const Fault &fault) {
      throw Fault(fault.what() + (" in: " + instruction.text));
    }
    kernel.code.push_back(std::move(instruction));
  }
  kernel.code.emplace_back().flow = Instruction::Exit;
}

/// A name in an inner block is only ever a temporary, so all can share one
/// scope.
void Parser::parseRegisters(Scope &scope) {
  std::optional<Type> type = Type::parse(advance().substr(1));
  if (!type)
    throw Fault("unknown type of register");
  auto declare = [&](const std::string &name) {
    scope.registers[name] = {scope.addRegister(garbage), type->bits};
  };
  do {
    std::string name = advance();
    if (!take("<")) {
      declare(name);
      continue;
    }
    for (uint64_t i = 0, count = parseLiteral(advance()); i < count; ++i)
      declare(name + std::to_string(i));
    expect(">");
  } while (take(","));
  expect(";");
}

Statement Parser::parseStatement(std::string first, size_t start) {
  Statement statement{.opcode = std::move(first)};
  if (statement.opcode == "@") {
    statement.instruction.guardIsNegated = take("!");
    statement.guard = advance();
    statement.opcode = advance();
  }
  while (token != ";") {
    Operand &operand = statement.operands.emplace_back();
    operand.isList = take("{");
    operand.isAddress = !operand.isList && take("[");
    do {
      operand.parts.push_back(advance());
    } while (take(operand.isList ? "," : operand.isAddress ? "+" : "|"));
    if (operand.isList || operand.isAddress)
      expect(operand.isList ? "}" : "]");
    if (token != ";")
      expect(",");
  }
  statement.instruction.text = text.substr(start, tokenStart - start);
  advance();
  return statement;
}
