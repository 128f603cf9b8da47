#include "xla/stream_executor/gpu/gpu_command_buffer.h"

#include <utility>
#include <vector>

#include "xla/base/status.h"
#include "xla/stream_executor/gpu/gpu_stream.h"

namespace kiln {
namespace {

// Where patches use up memory, a graph is built anew after this many rounds of them.
constexpr int kMostRewinds = 256;

absl::Status Diverged() {
  return absl::FailedPreconditionError("A graph's commands differ from those that it recorded");
}

// A chain of nodes: one for each launch, and a child graph for each capture.
class GpuCommandBuffer final : public CommandBuffer {
 public:
  explicit GpuCommandBuffer(GpuDevice& device) : device_(device), driver_(device.driver()) {}
  ~GpuCommandBuffer() override { AwaitSubmission(); }

  absl::Status AddLaunch(const Kernel& kernel, const LaunchDimensions& dimensions,
                         absl::Span<void* const> arguments) override {
    KILN_ASSIGN_OR_RETURN(Command* const command, Advance(&kernel, dimensions, arguments));
    if (command == nullptr) return absl::OkStatus();
    const PackedLaunch launch(kernel, dimensions, arguments);
    if (launch.has_clusters()) {
      return Capture(*command, [&](Stream& stream) { return stream.Launch(kernel, dimensions, arguments); });
    }
    if (instance_ != nullptr) return driver_.SetKernelNode(instance_.get(), command->node, launch);
    KILN_ASSIGN_OR_RETURN(command->node, driver_.AddKernelNode(graph_.get(), last_node_, launch));
    last_node_ = command->node;
    return absl::OkStatus();
  }

  absl::Status AddCaptured(const void* source, absl::Span<void* const> addresses,
                           absl::FunctionRef<absl::Status(Stream&)> enqueue) override {
    KILN_ASSIGN_OR_RETURN(Command* const command, Advance(source, {}, addresses));
    return command == nullptr ? absl::OkStatus() : Capture(*command, enqueue);
  }

  void Rewind() override {
    AwaitSubmission();
    position_ = 0;
    if (instance_ != nullptr && (driver_.PatchesGraphsFreely() || ++rewinds_ % kMostRewinds != 0)) return;
    instance_.reset();
    graph_.reset();
    commands_.clear();
    last_node_ = nullptr;
  }

  absl::Status Submit(Stream& stream) override {
    if (position_ != commands_.size()) return Diverged();
    if (last_node_ == nullptr) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(device_.MakeCurrent());
    if (instance_ == nullptr) {
      driver::GraphInstance* instance = nullptr;
      KILN_RETURN_IF_ERROR(driver_.Instantiate(&instance, graph_.get(), 0));
      instance_ = {instance, {&device_, &driver_.DestroyInstance}};
    }
    // HIP does not say that launches of one instance wait for each other.
    if (submission_ != nullptr && &stream != last_stream_) KILN_RETURN_IF_ERROR(stream.WaitFor(submission_));
    KILN_RETURN_IF_ERROR(driver_.LaunchGraph(instance_.get(), GpuStream::QueueOf(stream)));
    if (driver_.PatchesGraphsFreely()) return absl::OkStatus();
    last_stream_ = &stream;
    submission_ = stream.Record().value_or(nullptr);
    if (submission_ == nullptr)
      stream.Synchronize().IgnoreError();  // An error here would say that nothing ran.
    return absl::OkStatus();
  }

 private:
  struct Command {
    const void* source;
    LaunchDimensions dimensions;
    std::vector<void*> addresses;
    driver::Node* node = nullptr;  // Stays null for a capture of nothing.
  };

  // The next command, with the device current; or null if the graph already has it as it should be.
  absl::StatusOr<Command*> Advance(const void* source, const LaunchDimensions& dimensions,
                                   absl::Span<void* const> addresses) {
    const bool is_new = instance_ == nullptr;
    if (is_new) commands_.push_back({source, dimensions});
    if (position_ == commands_.size()) return Diverged();
    Command& command = commands_[position_++];
    if (command.source != source || command.dimensions != dimensions) return Diverged();
    if (!is_new && addresses == absl::MakeConstSpan(command.addresses)) return nullptr;
    command.addresses.assign(addresses.begin(), addresses.end());
    KILN_RETURN_IF_ERROR(device_.MakeCurrent());
    if (graph_ == nullptr) {
      driver::Graph* graph = nullptr;
      KILN_RETURN_IF_ERROR(driver_.CreateGraph(&graph, 0));
      graph_ = {graph, {&device_, &driver_.DestroyGraph}};
    }
    return &command;
  }

  absl::Status Capture(Command& command, absl::FunctionRef<absl::Status(Stream&)> enqueue) {
    KILN_ASSIGN_OR_RETURN(const driver::Owned<driver::Graph> child, device_.Capture(enqueue));
    size_t node_count = 0;
    KILN_RETURN_IF_ERROR(driver_.GetNodes(child.get(), nullptr, &node_count));
    if (instance_ != nullptr && (node_count == 0) != (command.node == nullptr)) return Diverged();
    if (node_count == 0) return absl::OkStatus();
    if (instance_ != nullptr) return driver_.SetChildNode(instance_.get(), command.node, child.get());
    KILN_RETURN_IF_ERROR(driver_.AddChildNode(&command.node, graph_.get(), driver::ListOf(last_node_),
                                              last_node_ != nullptr, child.get()));
    last_node_ = command.node;
    return absl::OkStatus();
  }

  // A fault is for whoever waits for the stream to report.
  void AwaitSubmission() {
    if (submission_ != nullptr) std::exchange(submission_, nullptr)->Wait().IgnoreError();
  }

  GpuDevice& device_;
  const driver::Driver& driver_;
  std::vector<Command> commands_;
  size_t position_ = 0;
  driver::Owned<driver::Graph> graph_;  // Patches name its nodes, so it stays.
  driver::Node* last_node_ = nullptr;
  driver::Owned<driver::GraphInstance> instance_;
  // Only for a driver that does not patch freely.
  std::shared_ptr<Event> submission_;
  const Stream* last_stream_ = nullptr;
  int64_t rewinds_ = 0;
};

}  // namespace

std::unique_ptr<CommandBuffer> MakeGpuCommandBuffer(GpuDevice& device) {
  return std::make_unique<GpuCommandBuffer>(device);
}

}  // namespace kiln
