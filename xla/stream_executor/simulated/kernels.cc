// The simulated driver's modules and launches.
#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "xla/base/status.h"
#include "xla/stream_executor/simulated/handles.h"

namespace kiln::driver {

struct Function : simulated::Handle {
  std::string name;
  std::shared_ptr<const simulated::KernelCode> code;
  std::atomic<int> dynamic_shared_limit = 0;
};

struct Module : simulated::Handle {
  simulated::KernelFinder find;
  std::mutex mutex;
  std::map<std::string, Function> functions;
};

namespace simulated {
namespace {

constexpr int kSharedBytesWithoutOptIn = 48 << 10;
constexpr int kRegistersPerMultiprocessor = 64 << 10;
constexpr uint32_t kMostBlocksAlongLaterAxes = 65535;
constexpr int64_t kLargestPortableCluster = 8;

int64_t Product(const LaunchDimensions::Extents& extents) {
  return int64_t{extents[0]} * extents[1] * extents[2];
}

absl::Status CheckDimensions(const Function& function, const LaunchDimensions& dimensions) {
  const DeviceDescription& gpu = function.context->description;
  const bool is_hip = function.context->rules == Context::Rules::kHip;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t blocks = dimensions.blocks[axis], threads = dimensions.threads[axis];
    if (blocks == 0 || blocks > (axis == 0 ? gpu.max_blocks : kMostBlocksAlongLaterAxes) || threads == 0 ||
        threads > gpu.max_threads_per_block || (is_hip && blocks * threads >> 32 != 0)) {
      return Refuse(kInvalidValue, "An axis cannot have ", blocks, " blocks of ", threads, " threads");
    }
    if (dimensions.cluster[axis] == 0 || blocks % dimensions.cluster[axis] != 0) {
      return Refuse(kInvalidClusterSize, "Clusters of ", dimensions.cluster[axis], " do not divide ", blocks,
                    " blocks");
    }
  }
  if (Product(dimensions.cluster) > (gpu.has_clusters ? kLargestPortableCluster : 1)) {
    return Refuse(kInvalidClusterSize, "A cluster cannot have ", Product(dimensions.cluster), " blocks");
  }
  if (const int64_t threads = Product(dimensions.threads);
      threads > function.code->metadata.max_threads_per_block) {
    return Refuse(threads > gpu.max_threads_per_block ? kInvalidValue : kLaunchOutOfResources, function.name,
                  " cannot have ", threads, " threads in a block");
  }
  if (dimensions.shared_bytes > static_cast<uint32_t>(function.dynamic_shared_limit)) {
    return Refuse(kInvalidValue, function.name, " may not have ", dimensions.shared_bytes,
                  " bytes of shared memory");
  }
  return absl::OkStatus();
}

}  // namespace

Module* LoadModule(KernelFinder find) {
  auto* const module = new Module;
  module->find = std::move(find);
  return module;
}

absl::Status UnloadModule(Module* module) {
  KILN_RETURN_IF_ERROR(CheckCurrent(module));
  return Destroy(module);
}

absl::Status GetFunction(Function** function, Module* module, const char* name) {
  KILN_RETURN_IF_ERROR(CheckCurrent(module));
  const std::lock_guard lock(module->mutex);
  if (!module->functions.contains(name)) {
    absl::StatusOr<KernelCode> code = module->find(name);
    if (!code.ok()) return Refuse(kNotFound, code.status().message());
    const Context& context = *module->context;
    const int shared_bytes = context.rules == Context::Rules::kHip
                                 ? context.description.max_shared_bytes_per_block
                                 : kSharedBytesWithoutOptIn;
    Function& added = module->functions[name];
    added.name = name;
    added.dynamic_shared_limit = shared_bytes - code->metadata.static_shared_bytes;
    added.code = std::make_shared<KernelCode>(*std::move(code));
  }
  *function = &module->functions[name];
  return absl::OkStatus();
}

absl::Status GetFunctionAttribute(int* value, FunctionAttribute attribute, Function* function) {
  KILN_RETURN_IF_ERROR(CheckCurrent(function));
  const KernelMetadata& metadata = function->code->metadata;
  switch (attribute) {
    case kMaxThreadsPerBlock: *value = metadata.max_threads_per_block; break;
    case kStaticSharedBytes: *value = metadata.static_shared_bytes; break;
    case kLocalBytes: *value = metadata.local_bytes_per_thread; break;
    case kRegisters: *value = metadata.registers_per_thread; break;
    default: return Refuse(kInvalidValue, "A function has no such attribute");
  }
  return absl::OkStatus();
}

absl::Status AllowSharedMemory(Function* function, int bytes) {
  KILN_RETURN_IF_ERROR(CheckCurrent(function));
  if (bytes < 0 || bytes > function->context->description.max_shared_bytes_per_block -
                               function->code->metadata.static_shared_bytes) {
    return Refuse(kInvalidValue, "The device has no room for ", bytes, " more bytes of shared memory");
  }
  function->dynamic_shared_limit = bytes;
  return absl::OkStatus();
}

absl::Status GetOccupancy(int* blocks, Function* function, int threads, size_t shared_bytes) {
  KILN_RETURN_IF_ERROR(CheckCurrent(function));
  if (threads <= 0) return Refuse(kInvalidValue, "A block needs threads");
  const DeviceDescription& gpu = function->context->description;
  const KernelMetadata& metadata = function->code->metadata;
  const auto how_many = [](int64_t room, int64_t need) {
    return static_cast<int>(room / std::max<int64_t>(need, 1));
  };
  *blocks = std::min({how_many(gpu.max_threads_per_multiprocessor, threads),
                      how_many(kRegistersPerMultiprocessor, int64_t{threads} * metadata.registers_per_thread),
                      how_many(gpu.max_shared_bytes_per_block, metadata.static_shared_bytes + shared_bytes)});
  return absl::OkStatus();
}

absl::StatusOr<Operation> MakeLaunch(Function* function, const LaunchDimensions& dimensions,
                                     void** parameters) {
  KILN_RETURN_IF_ERROR(CheckCurrent(function));
  KILN_RETURN_IF_ERROR(CheckDimensions(*function, dimensions));
  std::vector<void*> arguments(function->code->argument_bytes.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (parameters == nullptr || parameters[i] == nullptr) {
      return Refuse(kInvalidValue, function->name, " takes ", arguments.size(), " arguments, not ", i);
    }
    std::memcpy(&arguments[i], parameters[i], sizeof(void*));
  }
  return [weak_code = std::weak_ptr(function->code), name = function->name, context = function->context,
          dimensions, arguments = std::move(arguments)] {
    const std::shared_ptr<const KernelCode> code = weak_code.lock();
    if (code == nullptr) return Refuse(kLaunchFailed, name, " was unloaded before it ran");
    std::vector<std::shared_ptr<const void>> holds;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (code->argument_bytes[i] == 0) continue;
      auto hold = HoldMemory(arguments[i], code->argument_bytes[i], *context);
      if (!hold.ok()) {
        return Refuse(kIllegalAddress, "Argument ", i, " of ", name, ": ", hold.status().message());
      }
      holds.push_back(*std::move(hold));
    }
    return code->run(dimensions, arguments);
  };
}

absl::Status LaunchKernel(Function* function, const LaunchDimensions& dimensions, Queue* queue,
                          void** parameters) {
  KILN_ASSIGN_OR_RETURN(Operation launch, MakeLaunch(function, dimensions, parameters));
  return Enqueue(queue, std::move(launch));
}

absl::Status Launch(Function* function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                    unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                    Queue* queue, void** parameters, void** extra) {
  if (extra != nullptr) return Refuse(kInvalidValue, "The arguments must be given one by one");
  const LaunchDimensions dimensions{.blocks = {blocks_x, blocks_y, blocks_z},
                                    .threads = {threads_x, threads_y, threads_z},
                                    .shared_bytes = shared_bytes};
  return LaunchKernel(function, dimensions, queue, parameters);
}

}  // namespace simulated
}  // namespace kiln::driver
