#include <memory>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/status.h"
#include "xla/runtime/libraries/device_libraries.h"
#include "xla/runtime/libraries/library_thunk.h"
#include "xla/runtime/libraries/problem.h"
#include "xla/runtime/platforms.h"

namespace kiln::libraries {
namespace {

using enum ElementType;
using ::testing::HasSubstr;

Device& Emulator() { return *FindPlatform("emulator").value()->GetDevice(0).value(); }

MatmulProblem Fp8Product() {
  return {.m = 16,
          .n = 32,
          .k = 48,
          .lhs = {kF8E4M3FN, "mk"},
          .rhs = {kF8E5M2, "nk"},
          .result = {kBF16, "mn"},
          .alpha = 0.1,
          .scales = 2,
          .bias = kBF16,
          .activation = Activation::kGelu,
          .has_aux = true};
}

TEST(Problem, SurvivesItsCall) {
  for (const Problem& problem : std::vector<Problem>{
           Fp8Product(),
           TransformProblem{.signal_type = kF64, .lengths = {3, 8}, .batch = 2, .inverse = true},
           ConvolutionProblem{.kind = ConvolutionProblem::Kind::kBackwardData,
                              .input = {1, 4, 9, 9},
                              .filter = {6, 2, 3, 3},
                              .strides = {2, 1},
                              .dilations = {1, 1},
                              .padding = {0, 1}},
           DecompositionProblem{
               .routine = DecompositionProblem::Routine::kTrsm, .m = 3, .n = 5, .side = kRightSide}}) {
    const KernelCall call = CallOf(problem, Vendor::kNvidia);
    const Problem read = ProblemOf(call).value();
    EXPECT_EQ(CallOf(read, Vendor::kNvidia).attributes, call.attributes) << ToText(problem);
  }
}

TEST(Problem, RejectsCallsThatWouldOverrunTheirBuffers) {
  KernelCall call = CallOf(Fp8Product(), Vendor::kNvidia);
  SetInteger(call.attributes, "k", 64);
  EXPECT_THAT(ProblemOf(call).status().message(), HasSubstr("call for the shapes (f8e4m3fn[16,64]"));
  SetInteger(call.attributes, "batch", 2);
  EXPECT_THAT(ProblemOf(call).status().message(), HasSubstr("do not fit together"));
  SetInteger(call.attributes, "epilogue", 1);
  EXPECT_THAT(ProblemOf(call).status().message(), HasSubstr("'epilogue' must be a string"));
}

TEST(Reference, EnforcesTheRulesOfFp8) {
  EXPECT_EQ(PlanOn(Emulator(), Fp8Product(), 0).status(), absl::OkStatus());
  const std::vector<void (*)(MatmulProblem&)> breaches = {
      [](MatmulProblem& p) { p.rhs.order = "kn"; },
      [](MatmulProblem& p) { p.k = 40; },
      [](MatmulProblem& p) { p.lhs.type = kF8E5M2; },
      [](MatmulProblem& p) { p.lhs.type = kF8E4M3FNUZ; },
      [](MatmulProblem& p) { p.bias = kF32; },
      [](MatmulProblem& p) { p.has_amax = true; },
      [](MatmulProblem& p) { p.result.type = kF8E4M3FN; },
      [](MatmulProblem& p) { p.lhs.type = p.rhs.type = kBF16; },
  };
  for (const auto breach : breaches) {
    MatmulProblem problem = Fp8Product();
    breach(problem);
    EXPECT_FALSE(PlanOn(Emulator(), problem, 0).ok()) << ToText(problem);
  }
}

TEST(Plans, AreShared) {
  const std::shared_ptr<Plan> plan = PlanOn(Emulator(), Fp8Product(), 4096).value();
  EXPECT_EQ(PlanOn(Emulator(), Fp8Product(), 4096).value(), plan);
  EXPECT_EQ(plan->algorithm_count(), 2);
  EXPECT_EQ(PlanOn(Emulator(), Fp8Product(), 0).value()->algorithm_count(), 1);
}

// Only algorithm 2 works, so that the choice does not depend on the clock.
struct FussyPlan final : Plan {
  int algorithm_count() const override { return 4; }
  int64_t workspace_bytes() const override { return 512; }
  absl::Status Enqueue(Stream&, int algorithm, void* const*, void* workspace) override {
    tried.push_back(algorithm);
    last_workspace = workspace;
    return algorithm == 2 ? absl::OkStatus() : absl::InternalError("refused");
  }

  std::vector<int> tried;
  void* last_workspace = nullptr;
};

class LibraryThunkTest : public testing::Test {
 protected:
  absl::Status RunOnce(Thunk& thunk) {
    KILN_RETURN_IF_ERROR(thunk.Prepare(buffers_, run_));
    return thunk.Execute(buffers_, run_);
  }

  const std::shared_ptr<FussyPlan> plan_ = std::make_shared<FussyPlan>();
  const std::unique_ptr<Stream> stream_ = Emulator().CreateStream().value();
  RunContext context_;
  RunState run_{.context = context_, .device = &Emulator(), .stream = stream_.get()};
  char scratch_[512];
  void* const buffers_[1] = {scratch_};
};

TEST_F(LibraryThunkTest, TimesEachProblemOnce) {
  const ThunkSettings settings{.scratch_bytes = 512, .key = "once"};
  ASSERT_EQ(RunOnce(*MakeLibraryThunk(plan_, settings)), absl::OkStatus());
  EXPECT_THAT(plan_->tried, testing::IsSupersetOf({0, 1, 2, 3}));
  plan_->tried.clear();
  const std::unique_ptr<Thunk> second = MakeLibraryThunk(plan_, settings);
  ASSERT_EQ(RunOnce(*second), absl::OkStatus());
  EXPECT_THAT(plan_->tried, testing::ElementsAre(2));
  EXPECT_EQ(plan_->last_workspace, scratch_);
  EXPECT_TRUE(second->CanBeCaptured());
}

TEST_F(LibraryThunkTest, BorrowsWhatTheProgramDidNotSetAside) {
  const std::unique_ptr<Thunk> thunk = MakeLibraryThunk(plan_, {.scratch_bytes = 256, .algorithm = 2});
  ASSERT_EQ(RunOnce(*thunk), absl::OkStatus());
  EXPECT_THAT(plan_->tried, testing::ElementsAre(2));
  EXPECT_THAT(plan_->last_workspace, testing::AllOf(testing::NotNull(), testing::Ne(scratch_)));
  EXPECT_FALSE(thunk->CanBeCaptured());
}

}  // namespace
}  // namespace kiln::libraries
