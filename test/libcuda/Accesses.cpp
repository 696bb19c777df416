// Instructions that touch memory.

#include "Decoder.h"

#include <cstring>

using namespace standin;

/// Where shared memory appears among generic addresses.
static constexpr uint64_t sharedWindow = uint64_t{1} << 60;

void standin::checkAlignment(uint64_t address, size_t size) {
  if (address % size != 0)
    throw Fault("misaligned: " + std::to_string(size) + " bytes at " +
                std::to_string(GlobalMemory::getOffset(address)));
}

static Region &getGlobal(Warp &warp, uint64_t address) {
  if (warp.live & ~warp.hasAwaitedLastKernel)
    throw Fault("race: the last kernel may still be running");
  return warp.block->global.get(address);
}

namespace {
struct Place {
  Region &region;
  uint64_t offset;
};

struct Space {
  explicit Space(Decoder &d)
      : isShared(d.take("shared")), isGeneric(!isShared && !d.take("global")) {}

  Place find(Warp &warp, uint64_t address, size_t size) const {
    checkAlignment(address, size);
    if (isShared || (isGeneric && address >> 60 == 1))
      return {warp.block->shared, address - (isShared ? 0 : sharedWindow)};
    return {getGlobal(warp, address), GlobalMemory::getOffset(address)};
  }

  bool isShared, isGeneric;
};
} // namespace

static void decodeLoadOrStore(Decoder &d) {
  bool loads = d.name == "ld";
  bool isParameter = loads && d.take("param");
  Space space(d);
  bool isConstant = loads && d.take("nc");
  size_t count = d.take("v2") ? 2 : d.take("v4") ? 4 : 1;
  Type type = d.takeType();
  size_t size = type.bits / 8, total = count * size;
  d.expectOperands(2);
  d.instruction.run = [=, values = d.getList(!loads, count),
                       address = d.getAddress(loads)](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      uint64_t at = address.get(warp, lane);
      Stamp stamp = warp.getStamp(lane);
      stamp.isOpen = isConstant;
      const char *source = nullptr;
      char *target = nullptr;
      if (isParameter) {
        source = &warp.block->launch.parameters.at(at + total - 1) + 1 - total;
      } else if (auto [region, offset] = space.find(warp, at, total); loads) {
        if (isConstant && !region.isVariable &&
            warp.block->launch.kernel->awaitsLastKernel)
          throw Fault(
              "race: ptxas may move this above the wait for the last kernel");
        source = region.read(offset, total, stamp);
      } else {
        target = region.write(offset, total, stamp);
        warp.hasUnfencedWrites |= &region == &warp.block->shared;
      }
      for (size_t i = 0; i < count; ++i) {
        uint64_t &value = warp.registers[values[i]][lane];
        if (loads) {
          std::memcpy(&value, source + i * size, size);
          value = type.extend(value);
        } else {
          std::memcpy(target + i * size, &value, size);
        }
      }
    });
  };
}

/// Lanes take their turns, so this is no race.
static void decodeAtomic(Decoder &d) {
  std::string kind = d.takeOneOf({"cas", "add", "max", "min"});
  if (kind.empty())
    throw Fault("unknown atomic operation");
  d.take("relaxed");
  d.take("gpu");
  Space space(d);
  Type type = d.takeType();
  if (type.isFloat())
    throw Fault(
        "an atomic operation on floats depends on the order of threads");
  d.expectOperands(kind == "cas" ? 4 : 3);
  auto combine = [=](uint64_t old, uint64_t operand, uint64_t replacement) {
    if (kind == "cas")
      return old == operand ? replacement : old;
    if (kind == "add")
      return old + operand;
    bool isLess = type.kind == 's' ? static_cast<int64_t>(old) <
                                         static_cast<int64_t>(operand)
                                   : old < operand;
    return isLess == (kind == "max") ? operand : old;
  };
  d.instruction.run = [=, result = d.getRegister(0), address = d.getAddress(1),
                       operand = d.getRegister(2),
                       last = d.getRegister(d.operands.size() - 1)](Warp &warp,
                                                                    Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      size_t size = type.bits / 8;
      auto [region, offset] = space.find(warp, address.get(warp, lane), size);
      uint64_t old = 0;
      std::memcpy(&old, region.get(offset, size), size);
      uint64_t next =
          combine(type.extend(old), type.extend(warp.registers[operand][lane]),
                  warp.registers[last][lane]);
      std::memcpy(region.get(offset, size), &next, size);
      warp.registers[result][lane] = old;
    });
  };
}

static std::vector<Warp::Copy> &getOpenGroup(Warp &warp, unsigned lane) {
  Warp::Copies &groups = warp.copies[lane];
  return groups.empty() ? groups.emplace_back() : groups.back();
}

/// The data lands as late as it may: when its own thread waits for it.
static void decodeWait(Decoder &d) {
  d.expectOperands(1);
  d.instruction.run = [pending = d.getLiteral(0)](Warp &warp, Mask mask) {
    warp.hasUnfencedWrites = true;
    forEachLane(mask, [&](unsigned lane) {
      for (Warp::Copies &groups = warp.copies[lane];
           groups.size() > pending + 1; groups.pop_front())
        for (const Warp::Copy &copy : groups.front())
          std::memcpy(warp.block->shared.land(copy.target, copy.size,
                                              warp.getStamp(lane)),
                      copy.bytes, copy.size);
    });
  };
}

static void decodeAsyncCopy(Decoder &d) {
  d.require({"async"});
  if (d.take("wait_group"))
    return decodeWait(d);
  if (d.take("commit_group")) {
    d.instruction.run = [](Warp &warp, Mask mask) {
      forEachLane(mask, [&](unsigned lane) {
        getOpenGroup(warp, lane);
        warp.copies[lane].emplace_back();
      });
    };
    return;
  }
  d.require({"shared", "global"});
  auto size = static_cast<unsigned>(d.getLiteral(2));
  if (!(size == 16 && d.take("cg")) &&
      !((size == 4 || size == 8 || size == 16) && d.take("ca")))
    throw Fault("unknown size of copy");
  d.instruction.run = [=, to = d.getAddress(0), from = d.getAddress(1),
                       valid = d.getRegister(d.operands.size() - 1)](
                          Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      Warp::Copy copy{to.get(warp, lane), size, {}};
      uint64_t source = from.get(warp, lane);
      auto count = static_cast<uint32_t>(warp.registers[valid][lane]);
      checkAlignment(copy.target, size);
      checkAlignment(source, size);
      if (count > size)
        throw Fault("out of bounds: more is read than is copied");
      Stamp stamp = warp.getStamp(lane);
      if (count > 0)
        std::memcpy(copy.bytes,
                    getGlobal(warp, source)
                        .read(GlobalMemory::getOffset(source), count, stamp),
                    count);
      stamp.isOpen = true;
      warp.block->shared.write(copy.target, size, stamp);
      getOpenGroup(warp, lane).push_back(copy);
    });
  };
}

static void decodeDependency(Decoder &d) {
  bool waits = d.take("wait");
  if (!waits)
    d.require({"launch_dependents"});
  d.getKernel().awaitsLastKernel |= waits;
  d.instruction.run = [=](Warp &warp, Mask mask) {
    warp.hasAwaitedLastKernel |= waits ? mask : 0;
  };
}

/// It has no effect, but an address out of bounds would be a mistake.
static void decodePrefetch(Decoder &d) {
  d.require({"global", "L2"});
  d.instruction.run = [address = d.getAddress(0)](Warp &warp, Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      uint64_t at = address.get(warp, lane);
      warp.block->global.get(at).get(GlobalMemory::getOffset(at), 1);
    });
  };
}

bool standin::decodeAccess(Decoder &d) {
  if (d.name == "ld" || d.name == "st") {
    decodeLoadOrStore(d);
  } else if (d.name == "atom") {
    decodeAtomic(d);
  } else if (d.name == "cp") {
    decodeAsyncCopy(d);
  } else if (d.name == "griddepcontrol") {
    decodeDependency(d);
  } else if (d.name == "prefetch") {
    decodePrefetch(d);
  } else if (d.name == "cvta") {
    uint64_t sign = d.take("to") ? -1 : 1;
    uint64_t shift = Space(d).isShared ? sign * sharedWindow : 0;
    d.require({"u64"});
    d.map<1>([=](uint64_t address) { return address + shift; });
  } else {
    return false;
  }
  return true;
}
