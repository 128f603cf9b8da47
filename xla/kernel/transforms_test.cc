#include "xla/kernel/transforms.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/kernel/text.h"

namespace kiln {
namespace {

using testing::HasSubstr;

class TransformsTest : public testing::Test {
 protected:
  const Node* Input(const Index& position) { return graph_.Load(input_, ElementType::kF32, position); }

  std::string Text(const Stage& stage) const {
    std::vector<ArrayId> arrays;
    return ToCanonicalText(program_, {Step::Kernel(stage)}, arrays);
  }

  Program program_;
  NodeGraph& graph_ = program_.graph;
  const ArrayId input_ = program_.AddArray({ElementType::kF32, 60});
  const ArrayId output_ = program_.AddArray({ElementType::kF32, 60});
  Stage stage_;
};

TEST_F(TransformsTest, SplittingALoopTakesOutTheDivisionsOfAReshape) {
  const Index i = stage_.AddLoop(graph_, 60);
  stage_.stores = {{output_, i, Input(graph_.Remainder(i, 6) * 10 + graph_.Quotient(i, 6))}};
  SplitLoopsAtDivisions(stage_, graph_);
  EXPECT_THAT(Text(stage_), HasSubstr(R"(
  map i0 < 10, i1 < 6 {
    %0 = a0[i0 + 10*i1]
    a1[6*i0 + i1] = %0
  })"));
}

TEST_F(TransformsTest, LoopsThatContinueEachOtherInEveryIndexCollapse) {
  const Indices i = stage_.AddLoops(graph_, {3, 4, 5});
  stage_.stores = {{output_, graph_.Linearize(i, {3, 4, 5}), Input(i[1] * 5 + i[2])}};
  CollapseLoops(stage_, graph_);
  EXPECT_THAT(Text(stage_), HasSubstr(R"(
  map i0 < 3, i1 < 20 {
    %0 = a0[i1]
    a1[20*i0 + i1] = %0
  })"));
}

TEST_F(TransformsTest, AnOutlinedValueIsComputedOnlyAlongItsOwnLoops) {
  const Indices i = stage_.AddLoops(graph_, {6, 10});
  const Node* exponential = graph_.Elementwise(Opcode::kExp, ElementType::kF32, {Input(i[1] * 3)});
  stage_.stores = {{output_, i[0] * 10 + i[1], exponential}};
  EXPECT_THAT(Text(Outline(stage_, program_, exponential)), HasSubstr(R"(
  map i0 < 10 {
    %0 = a0[3*i0]
    %1 = f32 exponential %0
    a1[i0] = %1
  })"));
  EXPECT_THAT(Text(stage_), HasSubstr("%0 = a0[i1]\n    a1[10*i0 + i1] = %0"));
}

TEST_F(TransformsTest, TheTextSaysWhichArraysAStepWrites) {
  const Index i = stage_.AddLoop(graph_, 60);
  stage_.stores = {{output_, i, Input(i)}};
  EXPECT_THAT(Text(stage_), testing::StartsWith("a0: f32[60]\na1: f32[60] out\n"));
}

}  // namespace
}  // namespace kiln
