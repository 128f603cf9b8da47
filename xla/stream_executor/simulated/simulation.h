// A GPU driver in host code: memory is main memory, and a stream is a thread. It is as strict as CUDA and HIP
// allow themselves to be. The emulator is this driver with kernels that run; the test drivers export it under
// CUDA's and HIP's names.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "xla/stream_executor/device.h"
#include "xla/stream_executor/gpu/driver_abi.h"
#include "xla/stream_executor/kernel.h"

namespace kiln::driver {

// A simulated GPU. It is never destroyed.
struct Context {
  enum class Rules {
    kCuda,
    kHip,
    kEmulator,  // Fresh memory is poisoned, and a fault lasts only until it has been reported.
  };

  const Rules rules;
  const DeviceDescription description;
  std::atomic<int64_t> allocated_bytes = 0;
  std::atomic<bool> has_faulted = false;
  std::atomic<uint64_t> peers = 0;  // A bit for each ordinal.
};

namespace simulated {

// Their limits and targets, without a name or memory.
DeviceDescription DescribeH100();
DeviceDescription DescribeMi300();

// The functions here return the driver's code and a description together, as a status.
absl::Status Refusal(Result result, std::string_view description);
template <typename... Pieces>
absl::Status Refuse(Result result, const Pieces&... pieces) {
  return Refusal(result, absl::StrCat(pieces...));
}
Result Report(const absl::Status& status);  // The code. The description becomes the thread's last.
const std::string& LastDescription();

Context*& CurrentContext();  // Of this thread.
// What every call on a device requires: a current context that has not faulted, and no host function around
// it.
absl::Status CheckCaller();

// A C function made of one of those below.
template <auto kFunction>
struct Exported;
template <typename... Arguments, absl::Status (*kFunction)(Arguments...)>
struct Exported<kFunction> {
  static Result Call(Arguments... arguments) {
    const absl::Status allowed = CheckCaller();
    return Report(allowed.ok() ? kFunction(arguments...) : allowed);
  }
};

#define KILN_DECLARE_SIMULATED(name, cuda_symbol, hip_symbol, ...) absl::Status name(__VA_ARGS__);
KILN_DRIVER_CALLS(KILN_DECLARE_SIMULATED)
#undef KILN_DECLARE_SIMULATED

// The rest is what each vendor spells in its own way.

struct KernelCode {
  KernelMetadata metadata;
  std::vector<int64_t> argument_bytes;  // How much memory each argument must point to.
  std::function<absl::Status(const LaunchDimensions&, absl::Span<void* const>)> run;
};
using KernelFinder = std::function<absl::StatusOr<KernelCode>(std::string_view name)>;

Module* LoadModule(KernelFinder find);
absl::Status AllowSharedMemory(Function* function, int bytes);
absl::Status LaunchKernel(Function* function, const LaunchDimensions& dimensions, Queue* queue,
                          void** parameters);
absl::Status AddKernelNode(Node** node, Graph* graph, absl::Span<Node* const> dependencies,
                           Function* function, const LaunchDimensions& dimensions, void** parameters);
absl::Status SetKernelNode(GraphInstance* instance, Node* node, Function* function,
                           const LaunchDimensions& dimensions, void** parameters);
absl::Status Copy(const void* from, void* to, size_t size, Queue* queue);
absl::Status EnablePeer(const Context& peer);
absl::StatusOr<int> OrdinalOf(const void* address);

// Work for a stream, which a graph may run many times. Its error is a fault.
using Operation = std::function<absl::Status()>;
absl::Status Enqueue(Queue* queue, Operation operation);

}  // namespace simulated
}  // namespace kiln::driver
