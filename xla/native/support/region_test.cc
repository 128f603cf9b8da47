#include "xla/native/support/region.h"

#include "gtest/gtest.h"

namespace kiln::native {
namespace {

TEST(RegionTest, ReusesAndJoinsWhatIsFreedInAnyOrder) {
  alignas(64) char memory[1024];
  Region region(memory, sizeof memory);
  void *const first = region.Allocate(100), *const second = region.Allocate(1),
              *const third = region.Allocate(64);
  EXPECT_EQ(first, memory + 64);
  EXPECT_EQ(second, memory + 256);
  EXPECT_EQ(third, memory + 384);
  EXPECT_EQ(region.Allocate(513), nullptr);

  Region::Free(first);
  Region::Free(second);
  EXPECT_EQ(region.Allocate(192), first);
  EXPECT_EQ(region.Allocate(1), memory + 512);  // What is left of the gap holds only a header.
  for (void* block : {first, third, static_cast<void*>(memory + 512)}) Region::Free(block);
  EXPECT_EQ(region.Allocate(960), first);
}

}  // namespace
}  // namespace kiln::native
