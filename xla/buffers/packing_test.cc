#include "xla/buffers/packing.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Temporaries of 64 bytes, each copied to the next.
Program ChainOfCopies(int count) {
  Program program;
  for (int i = 0; i < count; ++i) program.AddArray({ElementType::kF32, 16});
  for (int i = 1; i < count; ++i) program.steps.push_back(Step::Copy(i - 1, i));
  return program;
}

TEST(PackingTest, AnArrayTakesTheMemoryOfOneThatIsNoLongerUsed) {
  const Packing packing = PackTemporaries(ChainOfCopies(4), 64);
  EXPECT_THAT(packing.offsets, ElementsAre(Pair(0, 0), Pair(1, 64), Pair(2, 0), Pair(3, 64)));
  EXPECT_EQ(packing.size, 128);
}

TEST(PackingTest, WhatALoopReadsLastsUntilItEnds) {
  Program program = ChainOfCopies(4);
  Step loop{.kind = Step::Kind::kWhile, .reads = {0}, .blocks = {{}, program.steps}};
  program.steps = {loop};
  EXPECT_THAT(PackTemporaries(program, 64).offsets,
              ElementsAre(Pair(0, 0), Pair(1, 64), Pair(2, 128), Pair(3, 64)));
}

}  // namespace
}  // namespace kiln
