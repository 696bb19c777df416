// Tests of the runtime's growing memory.

#include "Core/Buffer.h"

#include <gtest/gtest.h>

#include <cstring>

using dlc::runtime::Buffer;

TEST(Buffer, IsAlignedAndHasSpareBytes) {
  Buffer buffer;
  for (size_t bytes : {0, 1, 4096, (1 << 20) - 65, 1 << 20, 2 << 20, 9 << 20}) {
    ASSERT_TRUE(buffer.reserve(bytes));
    size_t alignment = bytes >= 1 << 20 ? 2 << 20 : 64;
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % alignment, 0U);
    ASSERT_GE(buffer.size(), bytes + 64);
    std::memset(buffer.data(), 1, buffer.size());
  }
}

TEST(Buffer, SeldomAllocatesAsSizesCreepUp) {
  Buffer buffer;
  int allocations = 0;
  for (size_t bytes = 1000; bytes < 100'000; bytes += 100) {
    size_t before = buffer.size();
    ASSERT_TRUE(buffer.reserve(bytes));
    allocations += buffer.size() != before;
  }
  EXPECT_LT(allocations, 25);
}

TEST(Buffer, IsUsableAfterRunningOutOfMemory) {
  Buffer buffer;
  ASSERT_TRUE(buffer.reserve(100));
  EXPECT_FALSE(buffer.reserve(INT64_MAX));
  EXPECT_TRUE(buffer.reserve(100));
  EXPECT_NE(buffer.data(), nullptr);
}
