#include "xla/runtime/executable.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"
#include "xla/base/float_control.h"
#include "xla/runtime/loaded_code.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/scratch.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Buffers = std::vector<int32_t>;
using Floats = std::array<float, 3>;

std::vector<std::string> Objects() {
  return {*ReadFile("xla/runtime/testdata/kernels.o"), *ReadFile("xla/runtime/testdata/halve.o")};
}

TEST(LoadedCodeTest, LinksObjectsToEachOtherAndToTheLibrary) {
  const absl::StatusOr<std::unique_ptr<LoadedCode>> code = LoadedCode::Load(Objects());
  ASSERT_TRUE(code.ok()) << code.status();
  const auto call_in_turn = reinterpret_cast<float (*)(float)>(*(*code)->Find("CallInTurn"));
  for (const float expected : {6, 2, 6}) EXPECT_EQ(call_in_turn(12), expected);
  EXPECT_THAT((*code)->Find("Absent").status().message(), HasSubstr("'Absent'"));
}

TEST(LoadedCodeTest, NamesWhatIsMissing) {
  EXPECT_THAT(LoadedCode::Load({Objects()[0]}).status().message(), HasSubstr("'Halve'"));
  EXPECT_THAT(LoadedCode::Load(Objects(), {"sse2", "neon"}).status().message(), HasSubstr("with neon"));
}

TEST(LoadedCodeTest, RejectsEveryTruncation) {
  const std::string object = Objects()[1];
  for (size_t size = 0; size < object.size(); ++size) {
    EXPECT_FALSE(LoadedCode::Load({object.substr(0, size)}).ok());
  }
}

TEST(ScratchTest, NestedScopesDoNotShareMemory) {
  void* first;
  {
    const Scratch outer(100), inner(1 << 20);
    first = outer.data();
    EXPECT_NE(inner.data(), first);
    EXPECT_EQ(Scratch(int64_t{1} << 60).data(), nullptr);
  }
  EXPECT_EQ(Scratch(10).data(), first);
}

// A program from three floats to three floats.
class ExecutableTest : public testing::Test {
 protected:
  static constexpr int32_t kParameter = 0, kResult = 1;

  ExecutableTest() {
    *program_.add_parameters() = *program_.add_results() = ToProto(Shape{ElementType::kF32, {3}});
    AddBuffer().set_parameter(0);
    AddBuffer().set_result(0);
  }

  proto::Buffer& AddBuffer(int64_t size = sizeof(Floats)) {
    program_.add_buffers()->set_size(size);
    return *program_.mutable_buffers()->rbegin();
  }

  int32_t Temporary(int64_t size = sizeof(Floats)) {
    AddBuffer(size).set_arena_offset(program_.arena_size());
    program_.set_arena_size(program_.arena_size() + 40'000);  // Two are more than a small arena holds.
    return program_.buffers_size() - 1;
  }

  int32_t Constant(Literal value) {
    AddBuffer(value.bytes().size()).set_constant(artifact_.constants.size());
    artifact_.constants.push_back(value);
    return program_.buffers_size() - 1;
  }

  static proto::Thunk& Fill(proto::Thunk* thunk, const Buffers& inputs, const Buffers& outputs) {
    thunk->mutable_inputs()->Assign(inputs.begin(), inputs.end());
    thunk->mutable_outputs()->Assign(outputs.begin(), outputs.end());
    return *thunk;
  }

  static proto::KernelThunk& Kernel(proto::Thunk* thunk, const char* symbol, int tasks,
                                    const Buffers& buffers) {
    proto::KernelThunk& kernel = *Fill(thunk, buffers, {}).mutable_kernel();
    kernel.set_symbol(symbol);
    kernel.set_tasks(tasks);
    return kernel;
  }

  void Copy(int32_t from, int32_t to) { Fill(program_.add_thunks(), {from}, {to}).mutable_copy(); }

  proto::WhileThunk& Repeat(int trips, const Buffers& swapped, int swapped_results) {
    const int32_t counter = Temporary(4), predicate = Temporary(1);
    Copy(Constant(Literal::Scalar(ElementType::kF32, trips)), counter);
    proto::WhileThunk& loop = *Fill(program_.add_thunks(), {predicate}, swapped).mutable_loop();
    Kernel(loop.add_condition(), "CountDown", 1, {counter, predicate});
    loop.set_swapped_results(swapped_results);
    return loop;
  }

  absl::Status TryRun(Floats& parameter, Floats& result) {
    const absl::StatusOr<std::unique_ptr<Executable>> executable = Executable::Load(artifact_);
    return executable.ok() ? (*executable)->Run({&parameter}, {&result}, context_) : executable.status();
  }

  Floats Run(Floats parameter) {
    Floats result = {};
    EXPECT_EQ(TryRun(parameter, result), absl::OkStatus());
    return result;
  }

  std::string Error() {
    Floats parameter = {}, result;
    return TryRun(parameter, result).ToString();
  }

  Artifact artifact_{.objects = Objects()};
  proto::Program& program_ = artifact_.program;
  RunContext context_;
};

TEST_F(ExecutableTest, RunsKernelsInOrder) {
  const int32_t temporary = Temporary();
  Kernel(program_.add_thunks(), "Scale", 3, {kParameter, temporary});
  Kernel(program_.add_thunks(), "Reverse", 1, {temporary, kResult}).set_scratch_size(12);
  EXPECT_THAT(Run({32, 64, 96}), ElementsAre(15, 10, 5));
}

TEST_F(ExecutableTest, AnAliasedResultStartsAsItsParameter) {
  program_.add_aliases();
  Kernel(program_.add_thunks(), "Add", 2, {kResult, kResult, kResult});
  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(2, 4, 3));
  Floats donated = {1, 2, 3};
  ASSERT_TRUE(TryRun(donated, donated).ok());
  EXPECT_THAT(donated, ElementsAre(2, 4, 3));
}

TEST_F(ExecutableTest, SwappedBuffersComeHome) {
  // (a, b) = (b, a + b), which rotates three buffers.
  const int32_t a = kResult, b = Temporary(), next = Temporary();
  Copy(kParameter, a);
  Copy(kParameter, b);
  proto::WhileThunk& loop = Repeat(0, {a, b, next}, 2);
  Kernel(loop.add_body(), "Add", 3, {a, b, next});
  Fill(loop.add_body(), {}, {a, b}).mutable_swap();
  Fill(loop.add_body(), {}, {b, next}).mutable_swap();
  Kernel(program_.add_thunks(), "Add", 1, {a, b, a});
  const float fibonacci[] = {1, 1, 2, 3, 5, 8, 13, 21};
  for (int trips = 0; trips < 6; ++trips) {
    artifact_.constants[0] = Literal::Scalar(ElementType::kF32, trips);
    EXPECT_THAT(Run({1, 1, 10}), ElementsAre(fibonacci[trips + 2], fibonacci[trips], 10 * fibonacci[trips]));
  }
}

TEST_F(ExecutableTest, ABranchOutOfRangeIsTheLast) {
  auto& conditional =
      *Fill(program_.add_thunks(), {Constant(Literal({ElementType::kS32}))}, {}).mutable_conditional();
  Kernel(conditional.add_branches()->add_thunks(), "Add", 3, {kParameter, kParameter, kResult});
  Kernel(conditional.add_branches()->add_thunks(), "Scale", 3, {kParameter, kResult});
  for (const int branch : {-1, 0, 1, 2}) {
    artifact_.constants[0] = Literal::Scalar(ElementType::kS32, branch);
    EXPECT_EQ(Run({32})[0], branch == 0 ? 64 : 5);
  }
}

TEST_F(ExecutableTest, CancellingEndsAnEndlessLoop) {
  const int32_t always = Constant(Literal::Scalar(ElementType::kPred, 1));
  Kernel(Fill(program_.add_thunks(), {always}, {}).mutable_loop()->add_body(), "Cancel", 1, {});
  EXPECT_THAT(Error(), HasSubstr("CANCELLED"));
}

TEST_F(ExecutableTest, FlushesDenormalsExceptInCallbacks) {
  const FloatControl original = CurrentFloatControl();
  const Shape shape{ElementType::kF32, {3}};
  const int32_t returned = Temporary();
  *Fill(program_.add_thunks(), {kParameter}, {returned}).mutable_custom_call() =
      DescribeCustomCall("xla_ffi_python_cpu_callback", 4, {{"index", Literal::Scalar(ElementType::kU64, 7)}},
                         "", {shape}, {shape});
  Kernel(program_.add_thunks(), "Add", 3, {returned, returned, kResult});
  context_.call_host = [&](const HostCall& call) {
    EXPECT_EQ(call.index, 7);
    EXPECT_EQ(*call.results[0].shape, shape);
    EXPECT_EQ(CurrentFloatControl(), original);
    *static_cast<Floats*>(call.results[0].data) = *static_cast<Floats*>(call.operands[0].data);
    return absl::OkStatus();
  };
  EXPECT_THAT(Run({1e-40f, 1, 1e-40f}), ElementsAre(0, 2, 0));
  EXPECT_EQ(CurrentFloatControl(), original);

  program_.mutable_thunks(0)->set_origin("model.py:3");
  context_.call_host = [](const HostCall&) { return absl::InternalError("raised"); };
  EXPECT_EQ(Error(), "INTERNAL: raised\n  in model.py:3");
}

TEST_F(ExecutableTest, RejectsInconsistentPrograms) {
  Copy(kParameter, 2);
  EXPECT_THAT(Error(), HasSubstr("no buffer 2"));
  Temporary(4);
  EXPECT_THAT(Error(), HasSubstr("of one size"));
  program_.set_arena_size(3);
  EXPECT_THAT(Error(), HasSubstr("outside the program's memory"));
}

TEST_F(ExecutableTest, ProfilesOnRequest) {
  Kernel(Repeat(5, {}, 0).add_body(), "Add", 3, {kParameter, kParameter, kResult});
  setenv("KILN_PROFILE", "1", 1);
  testing::internal::CaptureStderr();
  Run({});
  unsetenv("KILN_PROFILE");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::ContainsRegex(" 5 +[0-9.]+  Add x3"));
}

TEST_F(ExecutableTest, RunningOutOfMemoryListsTheLargestBuffers) {
  const int32_t small = Temporary(), huge = Temporary(int64_t{3} << 45);
  program_.set_arena_size(int64_t{1} << 47);
  Kernel(program_.add_thunks(), "Scale", 3, {kParameter, small});
  Fill(program_.mutable_thunks(0), {kParameter}, {huge}).set_origin("model.py:3");
  EXPECT_THAT(Error(), testing::ContainsRegex("RESOURCE_EXHAUSTED: Out of memory.*share 128.00 TiB:\n"
                                              " *96.00 TiB  temporary b3, from model.py:3\n"
                                              " *12 B  argument 0 f32\\[3\\]\n"));
}

// Each statement runs in a new process, which has yet to read the variable.
class CheckedModeDeathTest : public ExecutableTest {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  Floats RunChecked(const char* symbol, const Buffers& buffers, float position, const char* mode = "1") {
    setenv("KILN_CHECKED", mode, 1);
    Kernel(program_.add_thunks(), symbol, 2, buffers).set_scratch_size(64);
    program_.mutable_thunks()->rbegin()->set_origin("model.py:3");
    return Run({position, 2, 3});
  }
};

TEST_F(CheckedModeDeathTest, AnOverstepNamesTheBufferAndTheThunk) {
  const int32_t temporary = Temporary(), constant = Constant(Literal({ElementType::kF32, {3}}));
  EXPECT_DEATH(RunChecked("Peek", {kParameter, kResult}, 3),
               "access 0 bytes after the end of argument 0 f32.3. .12 B.\n  in Peek x2: model.py:3");
  EXPECT_DEATH(RunChecked("Poke", {kParameter, temporary}, 5000),
               "19988 bytes after the end of temporary b2");
  EXPECT_DEATH(RunChecked("Poke", {kParameter, kResult}, -1),
               "write 4 bytes before the start of result 0.*Poke");
  EXPECT_DEATH(RunChecked("Peek", {kParameter, kResult}, -1, "start"),
               "4 bytes before the start of argument");
  EXPECT_DEATH(RunChecked("Poke", {kParameter, kResult}, 3, "start"),
               "write 0 bytes after the end of result");
  EXPECT_DEATH(RunChecked("Poke", {kParameter, constant}, 1), "writes byte 4 of constant b3");
  EXPECT_DEATH(RunChecked("PokeScratch", {kParameter}, 16), "0 bytes after the end of scratch.*PokeScratch");
  EXPECT_DEATH(RunChecked("PokeScratch", {kParameter}, -2), "8 bytes before the start of scratch");
}

TEST_F(CheckedModeDeathTest, WhatWasNeverWrittenIsNan) {
  const auto print_and_exit = [](const Floats& values) {
    std::fprintf(stderr, "%g %g %g", values[0], values[1], values[2]);
    std::_Exit(0);
  };
  const int32_t unwritten = Temporary();
  const testing::ExitedWithCode exits(0);
  EXPECT_EXIT(print_and_exit(RunChecked("Add", {kParameter, kParameter, kResult}, 1)), exits, "^2 4 -nan$");
  EXPECT_EXIT(print_and_exit(RunChecked("Add", {kParameter, unwritten, kResult}, 1)), exits, "^-nan -nan");
  program_.add_aliases();
  EXPECT_EXIT(print_and_exit(RunChecked("Add", {kResult, kResult, kResult}, 1)), exits, "^2 4 3$");
}

}  // namespace
}  // namespace kiln
