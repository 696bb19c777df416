// The memory of a simulated GPU, which knows who touched each word.

#include "Memory.h"

#include <algorithm>
#include <string>

using namespace standin;
using std::to_string;

static bool areOrdered(Stamp earlier, Stamp later) {
  return earlier.block == 0 || !(earlier.bytes & later.bytes) ||
         (!earlier.isOpen && earlier.block == later.block &&
          (earlier.thread == later.thread || earlier.epoch != later.epoch));
}

[[noreturn]] static void reportRace(const char *what, Stamp earlier,
                                    uint64_t offset) {
  throw Fault("race at byte " + to_string(offset) + ": " + what + " by " +
              (earlier.thread == Stamp::noThread
                   ? "a warp"
                   : "thread " + to_string(earlier.thread)) +
              " of block " + to_string(earlier.block - 1));
}

static void checkLastWrite(Stamp writer, Stamp stamp, uint64_t offset) {
  if (!areOrdered(writer, stamp))
    reportRace(writer.isOpen ? "it is still being copied" : "it was written",
               writer, offset);
}

/// One thread's accesses to the parts of a word add up.
static void record(Stamp &slot, Stamp stamp) {
  if (slot.block == stamp.block && slot.epoch == stamp.epoch &&
      slot.thread == stamp.thread)
    stamp.bytes |= slot.bytes;
  slot = stamp;
}

char *Region::get(uint64_t offset, size_t count) {
  if (offset > bytes.size() || count > bytes.size() - offset)
    throw Fault("out of bounds: " + to_string(count) + " bytes at " +
                to_string(static_cast<int64_t>(offset)) + " of " +
                to_string(bytes.size()));
  return bytes.data() + offset;
}

template <typename Visit>
char *Region::forEachWord(uint64_t offset, size_t count, Stamp stamp,
                          Visit visit) {
  char *data = get(offset, count);
  if (pages.empty())
    pages.resize(bytes.size() / 4 / pageWords + 1);
  for (uint64_t end = offset + count, next; offset < end; offset = next) {
    next = std::min((offset | 3) + 1, end);
    std::unique_ptr<Word[]> &page = pages[offset / 4 / pageWords];
    if (!page)
      page = std::make_unique<Word[]>(pageWords);
    stamp.bytes = ((1 << (next - offset)) - 1) << offset % 4;
    visit(page[offset / 4 % pageWords], stamp, offset);
  }
  return data;
}

const char *Region::read(uint64_t offset, size_t count, Stamp given) {
  return forEachWord(offset, count, given,
                     [](Word &word, Stamp stamp, uint64_t at) {
                       checkLastWrite(word.writer, stamp, at);
                       if (stamp.isOpen && word.writer.block &&
                           (word.writer.bytes & stamp.bytes))
                         reportRace("it is read as constant, but was written",
                                    word.writer, at);
                       // A writer can be one of two unordered readers, but not
                       // both.
                       if (!areOrdered(word.readers[0], stamp))
                         word.readers[1] = word.readers[0];
                       record(word.readers[0], stamp);
                     });
}

char *Region::write(uint64_t offset, size_t count, Stamp given) {
  return forEachWord(offset, count, given,
                     [](Word &word, Stamp stamp, uint64_t at) {
                       checkLastWrite(word.writer, stamp, at);
                       for (Stamp reader : word.readers)
                         if (!areOrdered(reader, stamp))
                           reportRace(reader.isOpen ? "it was read as constant"
                                                    : "it was read",
                                      reader, at);
                       record(word.writer, stamp);
                     });
}

char *Region::land(uint64_t offset, size_t count, Stamp given) {
  return forEachWord(
      offset, count, given,
      [](Word &word, Stamp stamp, uint64_t) { word.writer = stamp; });
}

uint64_t GlobalMemory::allocate(size_t size, int device) {
  live.push_back(
      regions.emplace_back(std::make_unique<Region>(size, device)).get());
  bytesInUse += size;
  return (firstNumber + regions.size() - 1) << offsetBits;
}

void GlobalMemory::release(uint64_t address) {
  if (getOffset(address) != 0)
    throw Fault("freeing what is not the start of an allocation");
  bytesInUse -= get(address).size();
  std::erase(live, &get(address));
  regions[(address >> offsetBits) - firstNumber].reset();
}

Region *GlobalMemory::find(uint64_t address) const {
  uint64_t number = (address >> offsetBits) - firstNumber;
  return number < regions.size() ? regions[number].get() : nullptr;
}

Region &GlobalMemory::get(uint64_t address) const {
  if (Region *region = find(address))
    return *region;
  throw Fault("out of bounds: the address is in no live allocation");
}

void GlobalMemory::endKernel() {
  for (Region *region : live)
    region->forgetAccesses();
}
