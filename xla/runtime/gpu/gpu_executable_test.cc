// Whole artifacts, on both test drivers and on the emulator.
#include <cstdlib>
#include <thread>
#include <vector>

#include "absl/strings/ascii.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/ffi/api/ffi.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/executable.h"
#include "xla/runtime/ffi/registry.h"
#include "xla/runtime/platforms.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/thunk.h"
#include "xla/runtime/trace.h"
#include "xla/stream_executor/gpu/driver_abi.h"
#include "xla/stream_executor/test_drivers/harness.h"

namespace kiln {
namespace {

namespace guest = xla::ffi;
using testing::HasSubstr;
using Buffers = std::vector<int32_t>;
using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;
using S32 = guest::Buffer<guest::S32>;

const Shape& IntsShape() {
  static const Shape* const shape = new Shape{ElementType::kS32, {4}};
  return *shape;
}

// Builds and runs a program from four ints to four ints.
class GpuExecutableTest : public testing::TestWithParam<std::string> {
 protected:
  static constexpr int32_t kParameter = 0, kResult = 1;

  GpuExecutableTest() {
    *program_.add_parameters() = *program_.add_results() = ToProto(IntsShape());
    program_.set_target(device_.description().target);
    program_.mutable_gpu()->set_smallest_graph(2);
    artifact_.objects.push_back(IsEmulated() ? ReadFile("xla/runtime/gpu/kernels.emulator").value()
                                             : TestKernels(GetParam()));
    AddBuffer().set_parameter(0);
    AddBuffer().set_result(0);
  }

  void TearDown() override { EXPECT_STREQ(control_.take_refusals(), ""); }

  bool IsEmulated() const { return GetParam() == "emulator"; }

  proto::Buffer& AddBuffer(int64_t size = sizeof(Ints)) {
    program_.add_buffers()->set_size(size);
    return *program_.mutable_buffers()->rbegin();
  }

  int32_t Temporary(int64_t size = sizeof(Ints)) {
    AddBuffer(size).set_arena_offset(program_.arena_size());
    program_.set_arena_size(program_.arena_size() + 256);
    return program_.buffers_size() - 1;
  }

  int32_t Constant(const Ints& values) {
    AddBuffer().set_constant(artifact_.constants.size());
    artifact_.constants.emplace_back(IntsShape(),
                                     absl::Span(reinterpret_cast<const std::byte*>(&values), sizeof values));
    return program_.buffers_size() - 1;
  }

  static proto::Thunk& AddThunk(Thunks* thunks, const Buffers& inputs, const Buffers& outputs) {
    proto::Thunk& thunk = *thunks->Add();
    thunk.mutable_inputs()->Assign(inputs.begin(), inputs.end());
    thunk.mutable_outputs()->Assign(outputs.begin(), outputs.end());
    return thunk;
  }

  static proto::LaunchThunk& Launch(Thunks* thunks, std::string symbol, const Buffers& inputs,
                                    int32_t output) {
    proto::LaunchThunk& launch = *AddThunk(thunks, inputs, {output}).mutable_launch();
    launch.set_symbol(std::move(symbol));
    launch.set_blocks(1);
    launch.set_threads(1);
    return launch;
  }

  void Copy(int32_t from, int32_t to) { AddThunk(thunks_, {from}, {to}).mutable_copy(); }

  void Call(std::string_view target, int32_t input, int32_t output, int api_version = 4) {
    *AddThunk(thunks_, {input}, {output}).mutable_custom_call() =
        DescribeCustomCall(target, api_version, {{"index", Literal::Scalar(ElementType::kS64, 3)}}, "opaque",
                           {IntsShape()}, {IntsShape()});
  }

  // (result, other) = (other, result + other), from (parameter, parameter). Either runs `trips` times, or
  // until the first element of `other` reaches 100.
  void Fibonacci(int64_t trips) {
    const int32_t other = Temporary(), next = Temporary(), predicate = Temporary(1), limit = Constant({100});
    Copy(kParameter, kResult);
    Copy(kParameter, other);
    proto::WhileThunk& loop = *AddThunk(thunks_, {predicate}, {kResult, other, next}).mutable_loop();
    loop.set_trip_count(trips);
    loop.set_swapped_results(2);
    Launch(loop.mutable_condition(), "Less", {other, limit}, predicate);
    Launch(loop.mutable_body(), "Add", {kResult, other}, next);
    AddThunk(loop.mutable_body(), {}, {kResult, other}).mutable_swap();
    AddThunk(loop.mutable_body(), {}, {other, next}).mutable_swap();
    Launch(thunks_, "Add", {kResult, other}, kResult);
  }

  absl::Status Load() {
    KILN_ASSIGN_OR_RETURN(executable_, Executable::Load(artifact_, device_));
    return absl::OkStatus();
  }

  // Each slot has addresses of its own.
  absl::StatusOr<Ints> Run(const Ints& parameter, int slot = 0) {
    if (executable_ == nullptr) KILN_RETURN_IF_ERROR(Load());
    Ints* const memory = static_cast<Ints*>(slots_.get()) + 2 * slot;
    Ints result = {};
    absl::Status status = stream_->Copy(&parameter, memory, sizeof(Ints));
    if (status.ok()) status = executable_->Run({memory}, {memory + 1}, context_);
    if (status.ok()) status = stream_->Copy(memory + 1, &result, sizeof(Ints));
    status.Update(stream_->Synchronize());
    KILN_RETURN_IF_ERROR(status);
    return result;
  }

  // Only the test drivers count calls.
  void ExpectCalls(const std::vector<std::pair<const char*, int>>& expected,
                   absl::FunctionRef<void()> action) {
    std::vector<int64_t> before;
    for (const auto& [name, count] : expected) before.push_back(control_.count(name));
    action();
    for (size_t i = 0; i < expected.size() && !IsEmulated(); ++i) {
      EXPECT_EQ(control_.count(expected[i].first) - before[i], expected[i].second) << expected[i].first;
    }
  }

  const TestDriver& control_ = TestDriver::Of(GetParam());
  Device& device_ = *FindPlatform(GetParam()).value()->GetDevice(0).value();
  const std::unique_ptr<Stream> stream_ = device_.CreateStream().value();
  const DeviceMemory slots_ = device_.memory().Allocate(32 * sizeof(Ints)).value();
  RunContext context_{.stream = stream_.get()};
  Artifact artifact_;
  proto::Program& program_ = artifact_.program;
  Thunks* const thunks_ = program_.mutable_thunks();
  std::unique_ptr<Executable> executable_;
};
INSTANTIATE_TEST_SUITE_P(, GpuExecutableTest, testing::Values("cuda", "rocm", "emulator"),
                         [](const auto& info) { return info.param; });

TEST_P(GpuExecutableTest, AStepCostsOneLaunchAtAnyAddresses) {
  const int32_t one = Constant({1, 1, 1, 1}), temporary = Temporary();
  Launch(thunks_, "Add", {kParameter, one}, temporary);
  for (int i = 0; i < 8; ++i) Launch(thunks_, "Add", {temporary, one}, temporary);
  Copy(temporary, kResult);
  const auto run = [&](int slot) {
    EXPECT_EQ(Run({slot, 0, 1, 2}, slot).value(), (Ints{slot + 9, 9, 10, 11}));
  };
  ExpectCalls({{"Launch", 9}, {"Instantiate", 0}}, [&] { run(0); });
  ExpectCalls({{"Launch", 0}, {"LaunchGraph", 8}, {"Instantiate", 2}, {"SetKernelNode", 0}, {"Allocate", 0}},
              [&] {
                for (int i = 0; i < 8; ++i) run(i % 2);
              });
  ExpectCalls(
      {{"Launch", 0}, {"LaunchGraph", 10}, {"Instantiate", 2}, {"SetKernelNode", 8}, {"SetChildNode", 8}},
      [&] {
        for (int slot = 2; slot < 12; ++slot) run(slot);
      });
}

TEST_P(GpuExecutableTest, GraphsCanBeTurnedOff) {
  program_.mutable_gpu()->set_smallest_graph(0);
  Fibonacci(3);
  ExpectCalls({{"LaunchGraph", 0}}, [&] {
    for (int i = 0; i < 3; ++i) EXPECT_EQ(Run({1, 2, 3, 4}).value(), (Ints{8, 16, 24, 32}));
  });
}

TEST_P(GpuExecutableTest, ALoopOfKnownLengthJoinsTheGraph) {
  for (const auto [trips, factor] : {std::pair(1, 3), {2, 5}, {3, 8}, {4, 13}, {10, 233}}) {
    thunks_->Clear();
    Fibonacci(trips);
    ASSERT_OK(Load());
    const auto run = [&](int slot) {
      EXPECT_EQ(Run({1, 2, 0, slot}, slot).value(), (Ints{factor, 2 * factor, 0, slot * factor}));
    };
    run(0);
    ExpectCalls({{"Launch", 0}, {"LaunchGraph", 14}, {"Less", 0}, {"AwaitQueue", 14}}, [&] {
      for (int i = 0; i < 14; ++i) run(i / 2);
    });
  }
}

TEST_P(GpuExecutableTest, ResultsThatTradePlacesComeHome) {
  const int32_t other = Temporary(), one = Constant({1, 1, 1, 1});
  Copy(kParameter, kResult);
  Copy(one, other);
  proto::WhileThunk& loop = *AddThunk(thunks_, {Temporary(1)}, {kResult, other}).mutable_loop();
  loop.set_trip_count(1025);  // Too long to unroll, so the body is a graph of its own.
  loop.set_swapped_results(2);
  for (int i = 0; i < 2; ++i) Launch(loop.mutable_body(), "Add", {kResult, one}, kResult);
  AddThunk(loop.mutable_body(), {}, {kResult, other}).mutable_swap();
  for (int i = 0; i < 2; ++i) Launch(thunks_, "Add", {kResult, other}, kResult);
  ExpectCalls({{"LaunchGraph", 1024}, {"Instantiate", 2}, {"SetKernelNode", 0}},
              [&] { EXPECT_EQ(Run({0, 1, 2, 3}).value(), (Ints{3077, 3079, 3081, 3083})); });
}

TEST_P(GpuExecutableTest, ReadsBackConditionsAndBranches) {
  Fibonacci(0);
  const int32_t selector = Temporary(4), thousand = Constant({1000});
  program_.mutable_buffers(selector)->set_parameter(0);
  proto::ConditionalThunk& conditional = *AddThunk(thunks_, {selector}, {}).mutable_conditional();
  for (int branch = 0; branch < 3; ++branch) {
    Thunks* const thunks = conditional.add_branches()->mutable_thunks();
    for (int i = 0; i < branch; ++i) Launch(thunks, "Add", {kResult, thousand}, kResult);
  }
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(Run({1, 1, 0, 0}).value(), (Ints{1233, 233, 0, 0}));
    EXPECT_EQ(Run({50, 1, 0, 0}).value(), (Ints{2150, 3, 0, 0}));
  }
}

TEST_P(GpuExecutableTest, CancellationEndsALoop) {
  Fibonacci(0);
  ASSERT_OK(Load());
  std::thread canceller([&] { context_.cancelled = 1; });
  EXPECT_EQ(Run({}).status().code(), absl::StatusCode::kCancelled);
  canceller.join();
}

TEST_P(GpuExecutableTest, ThreadsShareAnExecutableAndAStream) {
  Fibonacci(4);
  ASSERT_OK(Load());
  std::vector<std::jthread> threads;
  for (int slot = 0; slot < 6; ++slot) {
    threads.emplace_back([&, slot] {
      for (int i = 0; i < 30; ++i) {
        EXPECT_EQ(Run({slot, i, 0, 0}, slot).value(), (Ints{13 * slot, 13 * i, 0, 0}));
      }
    });
  }
}

TEST_P(GpuExecutableTest, EqualConstantsShareMemory) {
  Launch(thunks_, "Add", {Constant({1, 2, 3, 4}), Constant({1, 2, 3, 5})}, kResult);
  const MemoryStats before = device_.memory().stats();
  std::unique_ptr<Executable> first = Executable::Load(artifact_, device_).value();
  for (Literal& constant : artifact_.constants) constant = Literal(constant.shape(), constant.bytes());
  ASSERT_OK(Load());
  EXPECT_EQ(device_.memory().stats().allocation_count, before.allocation_count + 2);
  first.reset();
  EXPECT_EQ(Run({}).value(), (Ints{2, 4, 6, 9}));
  EXPECT_EQ(device_.memory().stats().allocation_count, before.allocation_count + 2);  // It has no arena.
  executable_.reset();
  EXPECT_EQ(device_.memory().stats().in_use, before.in_use);
}

TEST_P(GpuExecutableTest, RefusesWhatTheGpuCannotRun) {
  proto::LaunchThunk& launch = Launch(thunks_, "Add", {kParameter, kParameter}, kResult);
  EXPECT_THAT(Executable::Load(artifact_).status().message(), HasSubstr("cannot run on the CPU"));
  launch.set_threads(2048);
  EXPECT_THAT(Load().message(), HasSubstr("Add needs 2048 threads"));
  launch.set_threads(1);
  launch.set_shared_bytes(1 << 20);
  EXPECT_THAT(Load().message(), HasSubstr("1048576 bytes of shared memory"));
  launch.set_shared_bytes(0);
  context_.stream = nullptr;
  EXPECT_THAT(Run({}).status().message(), HasSubstr("needs a stream"));
  launch.set_object(1);
  EXPECT_THAT(Load().message(), HasSubstr("no object 1"));
  thunks_->Clear();
  Call("absent", kParameter, kResult);
  EXPECT_THAT(absl::AsciiStrToLower(Load().message()), HasSubstr("absent on a platform " + GetParam()));
  program_.set_target("gfx90a");
  EXPECT_THAT(Load().message(), HasSubstr("compiled for gfx90a"));
}

TEST_P(GpuExecutableTest, CallsPythonWithCopiesThatMayRunPrograms) {
  const int32_t temporary = Temporary();
  Launch(thunks_, "Add", {kParameter, kParameter}, temporary);
  Call("xla_ffi_python_gpu_callback", kParameter, kResult);
  Launch(thunks_, "Add", {kResult, temporary}, kResult);
  context_.call_host = [&](const HostCall& call) {  // f(n) = 2n + f(n - 1)
    EXPECT_EQ(call.index, 3);
    const int n = static_cast<Ints*>(call.operands[0].data)->front();
    *static_cast<Ints*>(call.results[0].data) = n == 0 ? Ints{} : Run({n - 1}, n).value();
    return absl::OkStatus();
  };
  EXPECT_EQ(Run({4}).value(), Ints{20});
  EXPECT_TRUE(executable_->calls_host());
  context_.call_host = [](const HostCall&) { return absl::AbortedError("raised"); };
  EXPECT_EQ(Run({4}).status().message(), "raised");
}

// The stream that a native handle belongs to, for handlers that have no vendor's library to give it to.
Stream* handler_stream = nullptr;

guest::Error CopyThroughScratch(void* stream, guest::ScratchAllocator scratch, S32 in, guest::Result<S32> out,
                                guest::Dictionary) {
  EXPECT_EQ(stream, handler_stream->native_handle());
  void* const memory = scratch.Allocate(sizeof(Ints), 1024).value();
  EXPECT_EQ(reinterpret_cast<intptr_t>(memory) % 1024, 0);
  EXPECT_OK(handler_stream->Copy(in.untyped_data(), memory, sizeof(Ints)));
  EXPECT_OK(handler_stream->Copy(memory, out->untyped_data(), sizeof(Ints)));
  return guest::Error::Success();
}
XLA_FFI_DEFINE_HANDLER(kCopyThroughScratch, CopyThroughScratch,
                       guest::Ffi::Bind()
                           .Ctx<guest::PlatformStream<void*>>()
                           .Ctx<guest::ScratchAllocator>()
                           .Arg<S32>()
                           .Ret<S32>()
                           .Attrs<guest::Dictionary>());

guest::Error NegateInPlace(S32 in, guest::Result<S32> out, guest::Dictionary) {
  EXPECT_EQ(in.untyped_data(), out->untyped_data());
  for (int i = 0; i < 4; ++i) out->typed_data()[i] *= -1;
  return guest::Error::Success();
}
XLA_FFI_DEFINE_HANDLER(kNegateInPlace, NegateInPlace, guest::Ffi::Bind().Arg<S32>().Ret<S32>().Attrs());

int capturable_calls = 0;
guest::Error CountCall(S32, guest::Result<S32>, guest::Dictionary) {
  ++capturable_calls;
  return guest::Error::Success();
}
XLA_FFI_DEFINE_HANDLER(kCountCall, CountCall, guest::Ffi::Bind().Arg<S32>().Ret<S32>().Attrs(),
                       {guest::Traits::kCmdBufferCompatible});

void FillFirst(void* stream, void** buffers, const char* opaque, size_t size) {
  EXPECT_EQ(stream, handler_stream->native_handle());
  EXPECT_EQ(std::string_view(opaque, size), "opaque");
  EXPECT_OK(handler_stream->FillWords(buffers[1], 7, 1));
}

TEST_P(GpuExecutableTest, CallsHandlersOfItsPlatformAndOfTheHost) {
  handler_stream = stream_.get();
  capturable_calls = 0;
  const auto handler = [](XLA_FFI_Handler* execute) {
    return CustomCallTarget{.execute = reinterpret_cast<void*>(execute)};
  };
  ASSERT_OK(RegisterCustomCallTarget("copy", handler(kCopyThroughScratch), GetParam()));
  ASSERT_OK(RegisterCustomCallTarget("count", handler(kCountCall), GetParam()));
  ASSERT_OK(RegisterCustomCallTarget("negate", handler(kNegateInPlace), "cpu"));
  ASSERT_OK(RegisterCustomCallTarget(
      "fill", {.is_typed = false, .execute = reinterpret_cast<void*>(FillFirst)}, GetParam()));
  Call("copy", kParameter, kResult);
  Call("fill", kResult, kResult, 1);
  Call("count", kResult, kResult);
  Launch(thunks_, "Add", {kResult, kResult}, kResult);
  Call("negate", kResult, kResult);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Run({1, 2, 3, i}).value(), (Ints{-14, -4, -6, -2 * i}));
  EXPECT_EQ(capturable_calls, IsEmulated() ? 5 : 2);
}

// Copies its operand, in a way that depends on where its result is.
class FickleThunk : public Thunk {
 public:
  static inline int preparations, executions;

  absl::Status Prepare(void* const*, RunState& run) override {
    ++preparations;
    return run.stream->Synchronize();
  }

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    ++executions;
    if (reinterpret_cast<intptr_t>(buffers[1]) / 32 % 3 == 0) {
      KILN_RETURN_IF_ERROR(run.stream->Fill(buffers[1], 0, 1));
    }
    return run.stream->Copy(buffers[0], buffers[1], sizeof(Ints));
  }
  bool CanBeCaptured() const override { return true; }
};

TEST_P(GpuExecutableTest, PreparesKernelsOnceAndFollowsWhatTheyEnqueue) {
  FickleThunk::preparations = FickleThunk::executions = 0;
  ASSERT_OK(RegisterCustomKernel("fickle", GetParam(), {.make_thunk = [](const KernelCall&, Device*) {
                                   return std::make_unique<FickleThunk>();
                                 }}));
  Call("fickle", kParameter, kResult);
  Launch(thunks_, "Add", {kResult, kResult}, kResult);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Run({i, 1, 2, 3}).value(), (Ints{2 * i, 2, 4, 6}));
  EXPECT_EQ(FickleThunk::executions, 2);
  ExpectCalls({{"Launch", 0}}, [&] {
    for (int slot = 1; slot < 16; ++slot) {
      EXPECT_EQ(Run({slot, 1, 2, 3}, slot).value(), (Ints{2 * slot, 2, 4, 6}));
    }
  });
  EXPECT_EQ(FickleThunk::preparations, 1);
  control_.take_refusals();  // Of the patches that could not follow.
}

TEST_P(GpuExecutableTest, ProfilesAndTracesWithEvents) {
  program_.set_traced(true);
  Fibonacci(3);
  setenv("KILN_PROFILE", "1", true);
  ASSERT_OK(Load());
  unsetenv("KILN_PROFILE");
  StartTrace();
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Run({1}).value(), Ints{8});
  int launches = 0;
  for (const TraceSpan& span : StopTrace()) {
    EXPECT_TRUE(span.gpu == 0 && span.start > 0 && span.end >= span.start);
    launches += span.name->starts_with("Add <<<1, 1>>>");
  }
  EXPECT_EQ(launches, 8);
  testing::internal::CaptureStderr();
  executable_.reset();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::ContainsRegex(" 6 +[0-9.]+  Add <<<1, 1>>>"));
}

// Whichever call fails, the run gives an error or the right answer, and nothing leaks.
TEST_P(GpuExecutableTest, SurvivesTheFailureOfAnyCall) {
  if (IsEmulated()) GTEST_SKIP() << "Only the test drivers inject failures";
  Fibonacci(2);
  Fibonacci(0);
  const auto run_all = [&] {
    int errors = 0;
    for (int slot = 0; slot < 7; ++slot) {
      const absl::StatusOr<Ints> result = Run({30, slot}, slot);
      errors += !result.ok();
      if (result.ok()) EXPECT_EQ(*result, (Ints{240, 8 * slot}));
    }
    executable_.reset();
    return errors;
  };
  ASSERT_EQ(run_all(), 0);
  const int64_t handles = control_.live_handles(), in_use = device_.memory().stats().in_use;
  const auto errors_if_failing = [&](const char* call, int successes) {
    const int64_t before = control_.count(call);
    control_.fail(call, successes, driver::kOutOfMemory);
    const int errors = run_all();
    EXPECT_GT(control_.count(call), before + successes) << call;
    EXPECT_EQ(control_.live_handles(), handles) << call;
    EXPECT_EQ(device_.memory().stats().in_use, in_use) << call;
    return errors;
  };
  for (int successes = 0; successes < 2; ++successes) {
    for (const char* call : {"GetFunction", "GetFunctionAttribute", "Launch", "Copy"}) {
      EXPECT_EQ(errors_if_failing(call, successes), 1) << call;
    }
    for (const char* call : {"CreateGraph", "AddKernelNode", "BeginCapture", "GetNodes", "AddChildNode",
                             "Instantiate", "SetKernelNode", "SetChildNode", "LaunchGraph"}) {
      EXPECT_EQ(errors_if_failing(call, successes), 0) << call;
    }
  }
  for (const char* call : {"LoadModule", "CreateQueue"}) EXPECT_EQ(errors_if_failing(call, 0), 1) << call;
}

class EmulatorTest : public GpuExecutableTest {};
INSTANTIATE_TEST_SUITE_P(, EmulatorTest, testing::Values("emulator"));

TEST_P(EmulatorTest, PoisonsFreshMemory) {
  Copy(Temporary(), kResult);
  EXPECT_EQ(Run({}).value(), (Ints{-1, -1, -1, -1}));
}

TEST_P(EmulatorTest, AFaultFailsOneRun) {
  for (int i = 0; i < 2; ++i) Launch(thunks_, "Add", {kParameter, kParameter}, kResult);
  ASSERT_OK(Load());
  const auto fault_of = [&](void* result) {
    EXPECT_OK(executable_->Run({slots_.get()}, {result}, context_));
    const absl::Status fault = stream_->Record().value()->Wait();
    EXPECT_EQ(Run({1, 2, 3, 4}).value(), (Ints{2, 4, 6, 8}));
    return std::string(fault.message());
  };
  Ints on_host;
  EXPECT_EQ(fault_of(&on_host), "Argument 2 of Add: The address is in no allocation of a device");
  DeviceMemory small = device_.memory().Allocate(15).value();
  EXPECT_THAT(fault_of(small.get()), HasSubstr("16 bytes at offset 0 overrun an allocation of 15"));
  void* const freed = small.get();
  small.reset();
  EXPECT_THAT(fault_of(freed), HasSubstr("has been freed"));
  const DeviceMemory remote =
      (*FindPlatform("emulator"))->GetDevice(1).value()->memory().Allocate(16).value();
  EXPECT_THAT(fault_of(remote.get()), HasSubstr("not a peer"));
}

TEST_P(EmulatorTest, AFaultReachesStreamsThatWaitForIt) {
  const std::unique_ptr<Stream> other = device_.CreateStream().value();
  ASSERT_OK(stream_->Emulate([] { return absl::InternalError("missing barrier"); }));
  ASSERT_OK(other->WaitFor(stream_->Record().value()));
  EXPECT_EQ(other->Synchronize().message(), "missing barrier");
  EXPECT_OK(stream_->Synchronize());
}

TEST_P(EmulatorTest, HasTwoWarpSizes) {
  Device& wide = *FindPlatform("emulator64").value()->GetDevice(0).value();
  EXPECT_EQ(wide.description().warp_size, 64);
  EXPECT_THAT(wide.LoadKernel(artifact_.objects[0], "Add").status().message(), HasSubstr("warps of 32"));
  EXPECT_THAT(FindPlatform("metal").status().message(), HasSubstr("'metal'"));
}

}  // namespace
}  // namespace kiln
