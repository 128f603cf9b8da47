// A GPU's driver: the C functions that CUDA and HIP have in common, and the few things in which they differ.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/device.h"
#include "xla/stream_executor/gpu/driver_abi.h"
#include "xla/stream_executor/kernel.h"

namespace kiln::driver {

class Driver;

// A driver's function, whose result becomes a status that names it.
template <typename Signature>
struct Call;
template <typename... Arguments>
struct Call<Result(Arguments...)> {
  absl::Status operator()(Arguments... arguments) const;

  const Driver* driver = nullptr;
  const char* name = nullptr;
  Result (*function)(Arguments...) = nullptr;
};

// Destroys a handle, with its device current.
template <typename Handle>
struct Destroyer {
  void operator()(Handle* handle) const {
    if (device->MakeCurrent().ok()) (*destroy)(handle).IgnoreError();  // After a fault, every call fails.
  }

  const Device* device = nullptr;
  const Call<Result(Handle*)>* destroy = nullptr;
};
template <typename Handle>
using Owned = std::unique_ptr<Handle, Destroyer<Handle>>;

// The list of a node's dependencies, which is empty if `previous` is null.
inline Node* const* ListOf(Node* const& previous) { return previous != nullptr ? &previous : nullptr; }

// One GPU, as its driver knows it.
struct Gpu {
  int handle = 0;
  Context* context = nullptr;  // HIP has none.
  DeviceDescription description;
};

struct KernelLaunch {
  Function* function;
  const LaunchDimensions& dimensions;
  void** parameters;  // The address of each argument.
};

// Thread-safe. Every call but the first five needs its GPU to be the thread's current one.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual std::string_view platform() const = 0;
  virtual absl::StatusOr<int> CountDevices() const = 0;
  virtual absl::StatusOr<Gpu> Open(int ordinal) const = 0;
  virtual absl::StatusOr<int> OrdinalOf(const void* address) const = 0;
  virtual absl::Status MakeCurrent(const Gpu& gpu) const = 0;

  // UNIMPLEMENTED if the hardware does not allow it, ALREADY_EXISTS for a repeat.
  virtual absl::Status EnablePeer(const Gpu& gpu, const Gpu& peer) const = 0;
  // Makes fresh unified memory fit for generated kernels.
  virtual absl::Status PrepareUnified(void* /*data*/, size_t /*size*/, int /*ordinal*/) const {
    return absl::OkStatus();
  }

  virtual absl::StatusOr<Module*> LoadModule(const std::string& image) const = 0;
  virtual absl::Status AllowSharedMemory(Function* /*function*/, int /*bytes*/) const {
    return absl::OkStatus();
  }
  virtual absl::Status Copy(const void* from, void* to, size_t size, Queue* queue) const = 0;
  virtual absl::Status LaunchInClusters(const KernelLaunch& launch, Queue* queue) const;
  virtual absl::Status Emulate(std::function<absl::Status()> routine, Queue* queue) const;
  // `previous` is null for a graph's first node.
  virtual absl::StatusOr<Node*> AddKernelNode(Graph* graph, Node* previous,
                                              const KernelLaunch& launch) const = 0;
  virtual absl::Status SetKernelNode(GraphInstance* instance, Node* node,
                                     const KernelLaunch& launch) const = 0;

  // Whether an instance may be patched without end, and patched or destroyed while it runs.
  virtual bool PatchesGraphsFreely() const { return true; }
  bool is_emulated() const { return platform() == "emulator"; }

  [[gnu::cold]] absl::Status Failure(const char* call, Result result) const;

#define KILN_DECLARE_CALL(name, cuda_symbol, hip_symbol, ...) Call<Result(__VA_ARGS__)> name;
  KILN_DRIVER_CALLS(KILN_DECLARE_CALL)

 private:
  virtual std::string Explain(Result result) const = 0;  // On the thread that has just got it.
};

template <typename... Arguments>
absl::Status Call<Result(Arguments...)>::operator()(Arguments... arguments) const {
  const Result result = function(arguments...);
  return result == kSuccess ? absl::OkStatus() : driver->Failure(name, result);
}

}  // namespace kiln::driver
