// Modifiers and operands, and the instructions that only steer a thread.

#include "Decoder.h"

#include <algorithm>

using namespace standin;

std::optional<Type> Type::parse(std::string_view name) {
  static const std::map<std::string_view, Type> types = {
      {"pred", {'p', 1}},      {"b8", {'b', 8}},        {"b16", {'b', 16}},
      {"b32", {'b', 32}},      {"b64", {'b', 64}},      {"u8", {'u', 8}},
      {"u16", {'u', 16}},      {"u32", {'u', 32}},      {"u64", {'u', 64}},
      {"s8", {'s', 8}},        {"s16", {'s', 16}},      {"s32", {'s', 32}},
      {"s64", {'s', 64}},      {"f16", {'f', 16}},      {"f32", {'f', 32}},
      {"f64", {'f', 64}},      {"bf16", {'h', 16}},     {"tf32", {'t', 32}},
      {"f16x2", {'f', 16, 2}}, {"bf16x2", {'h', 16, 2}}};
  auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

/// A float is given by its bits, after `0f` or `0d`.
uint64_t standin::parseLiteral(const std::string &text) {
  bool isFloat =
      text.size() > 2 && text[0] == '0' &&
      std::string_view("fFdD").find(text[1]) != std::string_view::npos;
  char *end;
  uint64_t value =
      std::strtoull(text.c_str() + (isFloat ? 2 : 0), &end, isFloat ? 16 : 0);
  if (text.empty() || (*end && std::string_view(end) != "U"))
    throw Fault("unknown name '" + text + "'");
  return value;
}

Register Scope::addRegister(uint64_t value) {
  kernel.initialRegisters.push_back(value);
  return kernel.initialRegisters.size() - 1;
}

Decoder::Decoder(Scope &scope, std::string_view opcode,
                 std::vector<Operand> operands, Instruction &instruction)
    : name(opcode.substr(0, opcode.find('.'))), operands(std::move(operands)),
      instruction(instruction), scope(scope) {
  for (size_t dot = name.size(), next; dot < opcode.size(); dot = next) {
    next = std::min(opcode.find('.', dot + 1), opcode.size());
    modifiers.emplace_back(opcode.substr(dot + 1, next - dot - 1));
  }
}

void Decoder::decode() {
  if (!decodeControl() && !decodeAccess(*this) && !decodeCollective(*this) &&
      !decodeWarpgroup(*this) && !decodeConversion(*this)) {
    Type type = takeType();
    if (!(type.isFloat() && decodeFloat(*this, type)) &&
        !decodeInteger(*this, type))
      throw Fault("unknown instruction");
  }
  if (!modifiers.empty())
    throw Fault("unknown modifier ." + modifiers.front());
}

bool Decoder::decodeControl() {
  if (name == "ret" || name == "exit") {
    instruction.flow = Instruction::Exit;
  } else if (name == "bra") {
    take("uni");
    expectOperands(1);
    auto label = scope.labels.find(operands[0].parts[0]);
    if (label == scope.labels.end())
      throw Fault("unknown label");
    instruction.flow = Instruction::Branch;
    instruction.target = label->second;
  } else if (name == "bar") {
    require({"sync"});
    expectOperands(1);
    if (getLiteral(0) != 0)
      throw Fault("only barrier 0 is known");
    instruction.flow = Instruction::Barrier;
  } else {
    return false;
  }
  return true;
}

bool Decoder::take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

std::string
Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (std::string_view choice : choices)
    if (take(choice))
      return std::string(choice);
  return "";
}

void Decoder::require(std::initializer_list<std::string_view> all) {
  for (std::string_view modifier : all)
    if (!take(modifier))
      throw Fault("unknown form, without ." + std::string(modifier));
}

Type Decoder::takeType() {
  for (const std::string &modifier : modifiers) {
    if (std::optional<Type> type = Type::parse(modifier)) {
      take(std::string(modifier));
      return *type;
    }
  }
  throw Fault("unknown instruction");
}

void Decoder::expectOperands(size_t count) const {
  if (operands.size() != count)
    throw Fault("unknown form, with " + std::to_string(operands.size()) +
                " operands");
}

Register Decoder::resolve(const std::string &text) {
  if (text == "_")
    return scope.addRegister(0);
  if (auto found = scope.registers.find(text); found != scope.registers.end())
    return found->second.number;
  auto symbol = scope.symbols.find(text);
  uint64_t value =
      symbol != scope.symbols.end() ? symbol->second : parseLiteral(text);
  auto [literal, isNew] = scope.literals.try_emplace(value);
  if (isNew)
    literal->second = scope.addRegister(value);
  return literal->second;
}

std::vector<Register> Decoder::getList(size_t position, size_t count) {
  if (position >= operands.size() || operands[position].isAddress ||
      operands[position].parts.size() != count)
    throw Fault("operand " + std::to_string(position) + " has an unknown form");
  std::vector<Register> list;
  for (const std::string &part : operands[position].parts)
    list.push_back(resolve(part));
  return list;
}

Address Decoder::getAddress(size_t position) {
  if (position >= operands.size() || !operands[position].isAddress)
    throw Fault("operand " + std::to_string(position) + " is no address");
  const std::vector<std::string> &parts = operands[position].parts;
  auto base = scope.registers.find(parts[0]);
  return {resolve(parts[0]),
          parts.size() > 1 ? parseLiteral(parts[1]) : 0,
          {'u', base == scope.registers.end() ? 64 : base->second.bits}};
}

uint64_t Decoder::getLiteral(size_t position) const {
  return parseLiteral(operands.at(position).parts.front());
}
