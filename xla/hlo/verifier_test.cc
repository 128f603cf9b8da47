#include "xla/hlo/verifier.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/testing.h"

namespace kiln {
namespace {

using testing::HasSubstr;

// The parser checks each line with the verifier's rules, so text is the shortest way to reach them.
TEST(VerifierTest, RejectsEachKindOfBadInstruction) {
  constexpr std::string_view kPrelude = R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main { x = f32[4,6] parameter(0)  f = f32[] parameter(1)  i = s32[] parameter(2)  n = s32[4,1] parameter(3)
           image = f32[1,4,9] parameter(4)  kernel = f32[6,2,3] parameter(5)
           y = )";
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"add(x)", "needs 2 operands, not 1"},
      {"add(x, f)", "operands f32[4,6] and f32[] must have the same shape"},
      {"sine(i)", "is not defined for type s32"},
      {"select(i, f, f)", "the condition must be pred[], not s32[]"},
      {"f64[4] bitcast-convert(x)", "must have size 2"},
      {"reduce-precision(f), exponent_bits=0, mantissa_bits=1", "at least 1 exponent bit"},
      {"s32[] iota(), iota_dimension=0", "must lie within rank 0"},
      {"f32[6,4] broadcast(x), dimensions={0,1}", "cannot broadcast"},
      {"f32[25] reshape(x)", "cannot reshape"},
      {"transpose(x), dimensions={1,1}", "must not repeat"},
      {"slice(x), slice={[0:5], [0:6]}", "must fit within"},
      {"slice(x), slice={[2:1], [0:6]}", "must not pass"},
      {"slice(x), slice={[0:4:0], [0:6]}", "must be positive"},
      {"concatenate(x, image), dimensions={1}", "cannot join"},
      {"pad(x, f), padding=-5_0x0_0", "f32[-1,6] is not a valid shape"},
      {"pad(x, f), padding=0_0_9223372036854775807x0_0", "is not a valid shape"},
      {"f32[1,1] dynamic-slice(x, i)", "needs 2 start indices"},
      {"dynamic-update-slice(x, x, f, f)", "must be an integer scalar"},
      {"gather(x, n), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, "
       "slice_sizes={2,6}",
       "must be at most 1"},
      {"gather(x, n), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0,1}, index_vector_dim=1, "
       "slice_sizes={1,6}",
       "index vectors of size 1"},
      {"scatter(x, n, x), update_window_dims={1}, inserted_window_dims={1}, "
       "scatter_dims_to_operand_dims={0}, "
       "index_vector_dim=1, to_apply=sum",
       "the window sizes {6} must fit within f32[4]"},
      {"reduce(n, i), dimensions={0}, to_apply=sum", "the combiner must take (s32[], s32[])"},
      {"reduce(x, x), dimensions={0}, to_apply=sum", "the initial value must be f32[]"},
      {"reduce-window(x, f), window={size=2x2 stride=0x1}, to_apply=sum", "must be positive"},
      {"dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}", "contracting dimensions"},
      {"convolution(image, kernel), window={size=3}, dim_labels=bf0_oi0->bf0", "4 input features"},
      {"convolution(image, kernel), window={size=2}, dim_labels=bf0_oi0->bf0, feature_group_count=2",
       "the kernel's sizes"},
      {"sort(x), dimensions={0}, to_apply=sum", "the comparator must return (pred[])"},
      {"topk(x), k=7", "cannot take 7"},
      {"fft(x), fft_type=RFFT, fft_length={5}", "the operand must be f32[4,5]"},
      {"cholesky(x)", "needs square matrices"},
      {"call(f), to_apply=sum", "the callee must take (f32[])"},
      {"while(f, f), condition=sum, body=sum", "the condition must return (pred[])"},
      {R"(f32[] custom-call(x), custom_call_target="t", output_to_operand_aliasing={{}: (0, {})})",
       "cannot take the memory"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(ParseModule(absl::StrCat(kPrelude, line, " }")).status().message(), HasSubstr(message))
        << line;
  }
}

class StructureTest : public testing::Test {
 protected:
  std::string Error() const { return std::string(Verify(module_).message()); }

  Module module_ = ParseOrDie(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main { x = f32[4] parameter(0)  f = f32[] parameter(1)
           y = reduce(x, f), dimensions={0}, to_apply=sum
           z = call(y, y), to_apply=sum, metadata={source_file="a.py" source_line=7} })");
  Computation& entry_ = *module_.entry;
  Instruction& reduce_ = *entry_.instructions[2];
  Instruction& call_ = *entry_.instructions[3];
};

TEST_F(StructureTest, OperandsComeFirst) {
  std::swap(entry_.instructions[2], entry_.instructions[3]);
  EXPECT_EQ(Error(), "call at a.py:7: an operand is not defined earlier in computation 'main'");
}

TEST_F(StructureTest, ParametersAreInOrder) {
  std::swap(entry_.parameters[0], entry_.parameters[1]);
  EXPECT_THAT(Error(), HasSubstr("does not list parameter 0"));
}

TEST_F(StructureTest, OnlyCallsShareRegions) {
  Builder(&entry_).Add(call_);
  EXPECT_EQ(Error(), "");
  Builder(&entry_).Add(reduce_);
  EXPECT_THAT(Error(), HasSubstr("only calls may share"));
}

TEST_F(StructureTest, CallsDoNotRecurse) {
  Computation& callee = *call_.regions[0];
  Builder(&callee).Add(
      {Opcode::kCall, call_.shapes, {callee.results[0], callee.results[0]}, {}, call_.regions});
  EXPECT_THAT(Error(), HasSubstr("'sum' is recursive"));
  callee.instructions.pop_back();  // Breaks the cycle of owners.
}

TEST_F(StructureTest, DonationsNameParameters) {
  module_.donations = {{.parameter = 2}};
  EXPECT_THAT(Error(), HasSubstr("no parameter 2"));
}

TEST_F(StructureTest, DepthIsThatOfTheLongestPath) {
  // The entry calls each link before the next one does, so a walk that skips what it has seen stays shallow.
  Builder builder(&entry_);
  const Value x = entry_.parameters[1]->result();
  std::shared_ptr<Computation> link = call_.regions[0];
  const auto lengthen = [&] {
    auto next = std::make_shared<Computation>();
    Builder inner(next.get());
    const Values arguments = {inner.Parameter(x.shape()), inner.Parameter(x.shape())};
    next->results = inner.Infer(Opcode::kCall, arguments, {}, {link})->results();
    builder.Infer(Opcode::kCall, {x, x}, {}, {link = next});
  };
  for (int depth = 1; depth < kMaxRegionDepth; ++depth) lengthen();
  EXPECT_EQ(Error(), "");
  lengthen();
  EXPECT_THAT(Error(), HasSubstr("computations nest more than 1000 deep"));
}

TEST_F(StructureTest, LimitsHoldForInputButNotForWhatPassesMake) {
  Builder(&entry_).Broadcast(entry_.parameters[1]->result(), {kMaxArrayBytes / 4});
  EXPECT_EQ(Error(), "");
  Builder(&entry_).Broadcast(entry_.parameters[1]->result(), {kMaxArrayBytes / 4 + 1});
  EXPECT_THAT(Error(), HasSubstr("f32[70368744177665] is too large"));
  EXPECT_EQ(VerifyStructure(module_), absl::OkStatus());
}

}  // namespace
}  // namespace kiln
