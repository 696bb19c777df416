// Turns one statement of PTX into an instruction. A modifier that no one takes
// is refused, so nothing is ever run with a meaning that was only guessed.

#ifndef DLC_TEST_LIBCUDA_DECODER_H
#define DLC_TEST_LIBCUDA_DECODER_H

#include "Machine.h"

#include <optional>

namespace standin {

struct Type {
  /// `b`, `u`, `s`, `f`, `p` for a predicate, `h` for bf16 and `t` for tf32.
  char kind;
  unsigned bits;
  /// 2 for f16x2.
  unsigned count = 1;

  static std::optional<Type> parse(std::string_view name);
  bool isFloat() const { return kind == 'f' || kind == 'h' || kind == 't'; }
  /// The value in all 64 bits, as its sign requires.
  uint64_t extend(uint64_t value) const {
    unsigned spare = 64 - bits;
    return kind == 's' ? static_cast<int64_t>(value << spare) >> spare
                       : value << spare >> spare;
  }
};

/// A name or literal; a list of them in braces; or an address, as its base and
/// its displacement.
struct Operand {
  std::vector<std::string> parts;
  bool isList = false, isAddress = false;
};

/// The names that a kernel's statements can use.
struct Scope {
  struct Variable {
    Register number;
    unsigned bits;
  };

  Register addRegister(uint64_t value);

  Kernel &kernel;
  std::map<std::string, Variable, std::less<>> registers;
  /// Addresses in their own state spaces.
  std::map<std::string, uint64_t, std::less<>> symbols;
  std::map<std::string, uint32_t, std::less<>> labels;
  std::map<uint64_t, Register> literals;
};

struct Address {
  uint64_t get(const Warp &warp, unsigned lane) const {
    return type.extend(warp.registers[base][lane] + displacement);
  }

  Register base;
  uint64_t displacement;
  Type type;
};

class Decoder {
public:
  Decoder(Scope &scope, std::string_view opcode, std::vector<Operand> operands,
          Instruction &instruction);
  void decode();

  /// Each of these uses up the modifier that it finds.
  bool take(std::string_view modifier);
  std::string takeOneOf(std::initializer_list<std::string_view> choices);
  void require(std::initializer_list<std::string_view> all);
  Type takeType();

  void expectOperands(size_t count) const;
  Register getRegister(size_t position) { return getList(position, 1).front(); }
  std::vector<Register> getList(size_t position, size_t count);
  Address getAddress(size_t position);
  uint64_t getLiteral(size_t position) const;
  Kernel &getKernel() { return scope.kernel; }

  /// An instruction whose result in each lane is a function of its operands
  /// there.
  template <size_t Sources, typename Function>
  void map(Function function) {
    expectOperands(Sources + 1);
    mapOnto(function, std::make_index_sequence<Sources>());
  }

  std::string name;
  std::vector<Operand> operands;
  Instruction &instruction;

private:
  template <typename Function, size_t... I>
  void mapOnto(Function function, std::index_sequence<I...>) {
    instruction.run = [function, result = getRegister(0),
                       sources = std::array{getRegister(I + 1)...}](Warp &warp,
                                                                    Mask mask) {
      Lanes *registers = warp.registers.data();
      forEachLane(mask, [&](unsigned lane) {
        registers[result][lane] = function(registers[sources[I]][lane]...);
      });
    };
  }

  Register resolve(const std::string &text);
  bool decodeControl();

  Scope &scope;
  std::vector<std::string> modifiers;
};

/// Each gives false if the instruction is not of its kind.
bool decodeAccess(Decoder &decoder);
bool decodeCollective(Decoder &decoder);
bool decodeWarpgroup(Decoder &decoder);
bool decodeConversion(Decoder &decoder);
bool decodeFloat(Decoder &decoder, Type type);
bool decodeInteger(Decoder &decoder, Type type);

uint64_t parseLiteral(const std::string &text);
/// An `f16` or `bf16`, by its `Type::kind`.
inline float widenHalf(uint16_t bits, char kind) {
  return kind == 'h' ? std::bit_cast<float>(uint32_t{bits} << 16)
                     : static_cast<float>(std::bit_cast<_Float16>(bits));
}
/// Throws unless `address` is a multiple of `size`.
void checkAlignment(uint64_t address, size_t size);

} // namespace standin

#endif // DLC_TEST_LIBCUDA_DECODER_H
