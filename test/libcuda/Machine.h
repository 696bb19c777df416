// Kernels as lists of decoded instructions, and the warps that run them.

#ifndef DLC_TEST_LIBCUDA_MACHINE_H
#define DLC_TEST_LIBCUDA_MACHINE_H

#include "Memory.h"

#include <array>
#include <bit>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>

namespace standin {

inline constexpr unsigned warpSize = 32;
/// One bit for each lane.
using Mask = uint32_t;
/// A register in all lanes. Each instruction ignores the bits beyond its type.
using Lanes = std::array<uint64_t, warpSize>;
using Register = uint32_t;

template <typename Visit>
void forEachLane(Mask mask, Visit visit) {
  if (mask == ~Mask{0})
    for (unsigned lane = 0; lane < warpSize; ++lane)
      visit(lane);
  else
    for (; mask; mask &= mask - 1)
      visit(static_cast<unsigned>(std::countr_zero(mask)));
}

struct Warp;

struct Instruction {
  enum Flow : uint8_t { Next, Branch, Exit, Barrier, WholeWarp, SomeLanes };

  std::function<void(Warp &, Mask)> run;
  Flow flow = Next;
  /// Where a branch goes; or for `SomeLanes`, the register that names those.
  uint32_t target = 0;
  bool isGuarded = false, guardIsNegated = false;
  Register guard = 0;
  std::string text;
};

/// The first registers: x, y and z of each but the last.
enum : Register {
  threadId = 0,
  blockSize = 3,
  blockId = 6,
  gridSize = 9,
  laneId = 12
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  /// Literals have registers too, and all others start as garbage.
  std::vector<uint64_t> initialRegisters;
  size_t parameterBytes = 0;
  /// Offsets in the parameters.
  std::vector<size_t> parameters;
  /// Up to where the dynamic part starts.
  size_t staticSharedBytes = 0;
  size_t maxDynamicSharedBytes = 48 << 10;
  unsigned requiredThreads = 0, maxThreads = 1024;
  /// Its target is sm_90a.
  bool isForHopper = false;
  /// It may start early, and then must not touch global memory until it has
  /// waited.
  bool awaitsLastKernel = false;
};

struct Program {
  /// Throws a `Fault` for anything that it does not fully understand.
  Program(std::string_view ptx, GlobalMemory &memory, int device);

  int capability = 0;
  std::map<std::string, Kernel, std::less<>> kernels;
  std::vector<uint64_t> variables;
};

struct Launch {
  const Kernel *kernel;
  std::array<unsigned, 3> grid, block;
  size_t dynamicSharedBytes;
  std::vector<char> parameters;

  void run(GlobalMemory &memory) const;
};

struct Block {
  const Launch &launch;
  GlobalMemory &global;
  Region shared;
  unsigned number;
  unsigned epoch = 0;
  /// Of any warp, at the last barrier.
  bool hasUnfencedWrites = false;
};

struct Warp {
  /// Lanes that are at the same instruction.
  struct Path {
    uint32_t position;
    Mask lanes;
    bool isWaiting = false;
  };

  struct Copy {
    uint64_t target;
    unsigned size;
    char bytes[16];
  };
  /// For each lane: the committed groups, and last the open one.
  using Copies = std::deque<std::vector<Copy>>;

  Stamp getStamp(unsigned lane) const {
    return {block->number + 1, block->epoch, firstThread + lane, 0, 0};
  }

  /// Runs up to a barrier, and gives true, or to the end.
  bool run();

  std::vector<Lanes> registers;
  Block *block;
  unsigned firstThread;
  Mask live;
  std::vector<Path> paths;
  std::array<Copies, warpSize> copies;
  /// The same for `wgmma`. Each entry checks that its operands are unchanged.
  std::deque<std::vector<std::function<void(Warp &)>>> products;
  /// It has written shared memory that `wgmma` may not see yet.
  bool hasUnfencedWrites;
  Mask hasAwaitedLastKernel;
};

} // namespace standin

#endif // DLC_TEST_LIBCUDA_MACHINE_H
