#include "xla/client/program.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "xla/runtime/proto_conversion.h"

namespace kiln::client {
namespace {

using testing::HasSubstr;

const Shape kShape = {ElementType::kS32, {}};

// (a, b) -> b, where the result may take over the memory of a.
Artifact Overwrite() {
  Artifact artifact;
  proto::Program& program = artifact.program;
  program.set_name("overwrite");
  *program.add_parameters() = *program.add_parameters() = *program.add_results() = ToProto(kShape);
  program.add_aliases();
  program.add_buffers()->set_parameter(1);
  program.add_buffers()->set_result(0);
  for (proto::Buffer& buffer : *program.mutable_buffers()) buffer.set_size(kShape.byte_size());
  proto::Thunk& copy = *program.add_thunks();
  copy.mutable_copy();
  copy.add_inputs(0);
  copy.add_outputs(1);
  return artifact;
}

class ProgramTest : public testing::Test {
 protected:
  std::unique_ptr<Buffer> Scalar(int32_t value) { return Buffer::CopyOf({kShape, &value}, *device_).value(); }
  static int64_t ValueOf(const Buffer& buffer) { return buffer.ToLiteral().value().GetInteger(0); }
  static void* AddressOf(const Buffer& buffer) { return buffer.Hold().value()->memory.get(); }
  std::unique_ptr<Buffer> Execute(Buffer& a, Buffer& b, const ExecuteOptions& options = {}) {
    return std::move(program_->Execute(*device_, {&a, &b}, options).value().results[0]);
  }
  // Keeps the stream busy until `resume_` is counted down.
  void Stall() {
    ASSERT_TRUE(WorkQueue::Enqueue({&device_->queue()}, [this](absl::Span<RunContext>) {
                  resume_.wait();
                  return absl::OkStatus();
                }).ok());
  }

  std::latch resume_{1};
  std::unique_ptr<Device> device_ = Device::Create().value();
  std::shared_ptr<Program> program_ = Program::Load(Overwrite()).value();
  std::unique_ptr<Buffer> one_ = Scalar(1), two_ = Scalar(2);
};

TEST_F(ProgramTest, RunsOnLiterals) {
  const auto scalar = [](double value) { return Literal::Scalar(kShape.type, value); };
  EXPECT_THAT(client::Run(Overwrite(), {scalar(1), scalar(2)}).value(), testing::ElementsAre(scalar(2)));
}

TEST_F(ProgramTest, RunsOnTheDeviceThatTheTargetNames) {
  const auto scalar = [](double value) { return Literal::Scalar(kShape.type, value); };
  for (const char* target : {"emulator", "emulator64"}) {
    Artifact artifact = Overwrite();
    artifact.program.set_target(target);
    EXPECT_THAT(client::Run(artifact, {scalar(1), scalar(2)}).value(), testing::ElementsAre(scalar(2)));
  }
}

TEST_F(ProgramTest, AGpuRunReturnsOnceEnqueuedAndDonatesInStreamOrder) {
  one_.reset();
  two_.reset();
  device_ = Device::CreateFor("emulator").value();
  Artifact artifact = Overwrite();
  artifact.program.set_target("emulator");
  program_ = Program::Load(artifact, {{.device = device_.get()}}).value();
  const std::unique_ptr<Buffer> three = Scalar(3), four = Scalar(4);
  void* const address = AddressOf(*three);
  ASSERT_TRUE(device_->streams().compute->Enqueue([this] { resume_.wait(); }).ok());
  const ExecuteOptions at_once = {.may_be_asynchronous = false};
  const std::unique_ptr<Buffer> read = Execute(*Scalar(0), *three, at_once);
  const std::unique_ptr<Buffer> overwritten = Execute(*three, *four, at_once);
  EXPECT_FALSE(overwritten->ready().IsReady());
  resume_.count_down();
  EXPECT_EQ(AddressOf(*overwritten), address);
  EXPECT_EQ(ValueOf(*read), 3);
  EXPECT_EQ(ValueOf(*overwritten), 4);
}

TEST_F(ProgramTest, ARunOnTwoDevicesFollowsTheQueuedWorkOfBoth) {
  const std::unique_ptr<Device> first = Device::Create(1).value();
  Artifact artifact = Overwrite();
  artifact.program.set_partition_count(2);
  const auto both = Program::Load(artifact, {{.device = first.get()}, {.device = device_.get()}}).value();
  const std::unique_ptr<Buffer> a = one_->CopyTo(*first).value(), b = two_->CopyTo(*first).value();
  Stall();
  const std::unique_ptr<Buffer> read = Execute(*Scalar(0), *one_);
  const Execution execution =
      both->Execute({first.get(), device_.get()}, {a.get(), b.get(), one_.get(), two_.get()}).value();
  EXPECT_FALSE(execution.done.IsReady());
  resume_.count_down();
  EXPECT_EQ(ValueOf(*read), 1);
  EXPECT_EQ(ValueOf(*execution.results[0]), 2);
  EXPECT_EQ(ValueOf(*execution.results[1]), 2);
}

TEST_F(ProgramTest, DonationSparesMemoryThatACopyWillRead) {
  Stall();
  const std::unique_ptr<Buffer> queued = Execute(*Scalar(0), *one_);
  const std::unique_ptr<Buffer> copy = queued->CopyTo(*device_).value();
  void* const address = AddressOf(*queued);
  EXPECT_NE(AddressOf(*Execute(*queued, *two_)), address);
  resume_.count_down();
  EXPECT_EQ(ValueOf(*copy), 1);
}

TEST_F(ProgramTest, DonationReusesMemoryAlongAQueuedChain) {
  void* const address = AddressOf(*one_);
  Stall();
  const std::unique_ptr<Buffer> first = Execute(*one_, *two_), second = Execute(*first, *Scalar(3));
  EXPECT_FALSE(second->ready().IsReady());
  resume_.count_down();
  EXPECT_TRUE(one_->IsDeleted());
  EXPECT_EQ(AddressOf(*second), address);
  EXPECT_EQ(ValueOf(*second), 3);
}

TEST_F(ProgramTest, KeptAndHeldArgumentsSurvive) {
  EXPECT_EQ(ValueOf(*Execute(*one_, *two_, {.kept_arguments = {0}})), 2);
  const std::shared_ptr<const Contents> view = one_->Hold().value();
  EXPECT_EQ(ValueOf(*Execute(*one_, *two_)), 2);
  EXPECT_EQ(ValueOf(*one_), 1);
}

TEST_F(ProgramTest, BorrowedMemoryIsNeverWritten) {
  const auto lent = std::make_shared<int32_t>(1);
  Buffer borrowed(*device_, kShape, {lent, /*is_borrowed=*/true});
  EXPECT_EQ(ValueOf(*Execute(borrowed, *two_)), 2);
  EXPECT_EQ(*lent, 1);
}

TEST_F(ProgramTest, InlineDonationSparesMemoryThatQueuedWorkWillRead) {
  Stall();
  const std::unique_ptr<Buffer> queued = Execute(*Scalar(0), *one_);
  EXPECT_EQ(ValueOf(*Execute(*one_, *two_, {.may_be_asynchronous = false})), 2);
  resume_.count_down();
  EXPECT_EQ(ValueOf(*queued), 1);
}

TEST_F(ProgramTest, AnArgumentsErrorReachesResultsAndCopies) {
  const Completion ready = Completion::Pending();
  Buffer failing(*device_, kShape, {std::make_shared<int32_t>()}, {ready, ready});
  const std::unique_ptr<Buffer> copy = Execute(*one_, failing)->CopyTo(*device_).value();
  ready.Finish(absl::DataLossError("lost"));
  EXPECT_EQ(copy->ToLiteral().status(), absl::DataLossError("lost"));
}

TEST_F(ProgramTest, BadArgumentsAreErrorsAndConsumeNothing) {
  const auto message = [&](absl::Span<Buffer* const> arguments) {
    return std::string(program_->Execute(*device_, arguments).status().message());
  };
  const float real = 0;
  const auto wrong = Buffer::CopyOf({{ElementType::kF32}, &real}, *device_).value();
  EXPECT_THAT(message({one_.get()}), HasSubstr("takes 2 arguments, not 1"));
  EXPECT_THAT(message({one_.get(), wrong.get()}), HasSubstr("argument 1 of overwrite is f32[], not s32[]"));
  EXPECT_THAT(message({one_.get(), one_.get()}), HasSubstr("also passed as another argument"));
  two_->Delete();
  EXPECT_THAT(message({one_.get(), two_.get()}), HasSubstr("deleted or donated"));
  EXPECT_EQ(ValueOf(*one_), 1);
}

TEST_F(ProgramTest, DestroyingTheDeviceCancelsItsWork) {
  std::unique_ptr<Device> device = Device::Create().value();
  const Completion done = *WorkQueue::Enqueue({&device->queue()}, [](absl::Span<RunContext> contexts) {
    while (contexts[0].cancelled == 0) std::this_thread::yield();
    return absl::CancelledError();
  });
  device.reset();
  EXPECT_TRUE(absl::IsCancelled(done.Wait()));
}

}  // namespace
}  // namespace kiln::client
