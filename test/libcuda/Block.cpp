// Runs the blocks of a launch one after another, and their warps in turn.

#include "Machine.h"

#include <algorithm>
#include <numeric>

using namespace standin;

static Mask getGuardedLanes(const Instruction &instruction, const Warp &warp,
                            Mask lanes) {
  if (!instruction.isGuarded)
    return lanes;
  Mask holds = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    holds |= (warp.registers[instruction.guard][lane] & 1) << lane;
  return lanes & (instruction.guardIsNegated ? ~holds : holds);
}

/// The lanes that must be at an instruction before any may run it.
static Mask getPartners(const Instruction &instruction, const Warp &warp,
                        Mask lanes) {
  if (instruction.flow != Instruction::SomeLanes)
    return instruction.flow == Instruction::Barrier ? warp.live : ~Mask{0};
  Mask named = 0;
  forEachLane(lanes, [&](unsigned lane) {
    named |= warp.registers[instruction.target][lane];
  });
  return named & warp.live;
}

/// Paths that are at one instruction become one, and the hindmost goes last.
static void gather(std::vector<Warp::Path> &paths) {
  std::erase_if(paths, [](const Warp::Path &path) { return path.lanes == 0; });
  std::ranges::sort(paths, std::greater(), &Warp::Path::position);
  for (size_t i = paths.size(); i-- > 1;) {
    if (paths[i].position != paths[i - 1].position)
      continue;
    paths[i - 1] = {paths[i].position, paths[i].lanes | paths[i - 1].lanes};
    paths.erase(paths.begin() + i);
  }
}

/// Always running the hindmost path lets diverged lanes meet again.
bool Warp::run() {
  const std::vector<Instruction> &code = block->launch.kernel->code;
  for (gather(paths); !paths.empty(); gather(paths)) {
    auto found = std::ranges::find(paths.rbegin(), paths.rend(), false,
                                   &Path::isWaiting);
    if (found == paths.rend())
      throw Fault("deadlock: some lanes never reach " +
                  code[paths.back().position].text);
    Path &path = *found;
    uint32_t meeting =
        found + 1 == paths.rend() ? code.size() : found[1].position;
    try {
      for (; path.position < meeting; ++path.position) {
        const Instruction &instruction = code[path.position];
        Mask lanes = getGuardedLanes(instruction, *this, path.lanes);
        if (instruction.flow == Instruction::Next && lanes)
          instruction.run(*this, lanes);
        if (instruction.flow == Instruction::Next || !lanes)
          continue;
        if (instruction.flow > Instruction::Exit) {
          path.isWaiting = getPartners(instruction, *this, lanes) & ~lanes;
          if (path.isWaiting)
            break;
          if (instruction.flow == Instruction::Barrier) {
            ++path.position;
            return true;
          }
          instruction.run(*this, lanes);
          continue;
        }
        path = {path.position + 1, path.lanes & ~lanes};
        if (instruction.flow == Instruction::Branch) {
          paths.push_back({instruction.target, lanes});
          break;
        }
        live &= ~lanes;
        for (Path &other : paths)
          other.isWaiting = false;
        break;
      }
    } catch (const Fault &fault) {
      throw Fault(fault.what() +
                  (", in the warp of thread " + std::to_string(firstThread) +
                   " at: " + code[path.position].text));
    }
  }
  return false;
}

static void start(Warp &warp, Block &block, unsigned firstThread,
                  unsigned threads) {
  const Launch &launch = block.launch;
  const std::vector<uint64_t> &initial = launch.kernel->initialRegisters;
  warp.registers.resize(initial.size());
  for (size_t i = 0; i < initial.size(); ++i)
    warp.registers[i].fill(initial[i]);
  for (unsigned axis = 0, blocks = 1, stride = 1; axis < 3; ++axis) {
    for (unsigned lane = 0; lane < warpSize; ++lane)
      warp.registers[threadId + axis][lane] =
          (firstThread + lane) / stride % launch.block[axis];
    warp.registers[blockSize + axis].fill(launch.block[axis]);
    warp.registers[blockId + axis].fill(block.number / blocks %
                                        launch.grid[axis]);
    warp.registers[gridSize + axis].fill(launch.grid[axis]);
    stride *= launch.block[axis];
    blocks *= launch.grid[axis];
  }
  std::iota(warp.registers[laneId].begin(), warp.registers[laneId].end(),
            uint64_t());
  warp.block = &block;
  warp.firstThread = firstThread;
  warp.live =
      ~Mask{0} >> (warpSize - std::min(threads - firstThread, warpSize));
  warp.paths = {{0, warp.live}};
  for (Warp::Copies &groups : warp.copies)
    groups.clear();
  warp.products = {{}};
  warp.hasUnfencedWrites = false;
  warp.hasAwaitedLastKernel = launch.kernel->awaitsLastKernel ? 0 : warp.live;
}

void Launch::run(GlobalMemory &memory) const {
  unsigned threads = block[0] * block[1] * block[2];
  std::vector<Warp> warps((threads + warpSize - 1) / warpSize);
  for (unsigned number = 0; number < grid[0] * grid[1] * grid[2]; ++number) {
    Block running{*this, memory,
                  Region(kernel->staticSharedBytes + dynamicSharedBytes, 0),
                  number};
    for (unsigned i = 0; i < warps.size(); ++i)
      start(warps[i], running, i * warpSize, threads);
    try {
      for (unsigned arrived = 1; arrived > 0; ++running.epoch) {
        arrived = 0;
        for (Warp &warp : warps)
          arrived += warp.run() ? std::popcount(warp.live) : 0;
        if (arrived > 0 && arrived < threads)
          throw Fault("deadlock: some threads never reach a barrier");
        running.hasUnfencedWrites =
            std::ranges::any_of(warps, &Warp::hasUnfencedWrites);
      }
      if (std::ranges::count(warps, 0, &Warp::hasAwaitedLastKernel))
        throw Fault("race: it may end before the last kernel does");
    } catch (const Fault &fault) {
      memory.endKernel();
      throw Fault("kernel " + kernel->name + ", block " +
                  std::to_string(number) + ": " + fault.what());
    }
  }
  memory.endKernel();
}
