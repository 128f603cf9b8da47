// Running an executable, with the context that carries its callbacks.

#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/base/status.h"
#include "xla/pjrt/buffer.h"
#include "xla/pjrt/entry_points.h"
#include "xla/pjrt/executable.h"
#include "xla/pjrt/python_bridge.h"
#include "xla/tools/npy.h"

namespace kiln::pjrt {
namespace {

using client::Completion;

struct ExecuteContext {
  std::vector<std::pair<int64_t, void*>> user_data;
};

struct ExecuteOptions {
  Header header;
  const void *send_callbacks, *receive_callbacks;
  size_t send_count, receive_count;
  int launch_id;
  Array<int64_t> kept_arguments;
  const ExecuteContext* context;
};

// The only user data that JAX attaches to a run: the program's Python callbacks.
struct PythonCallbacks {
  void** callables;
  uint32_t count;
};

absl::Status CallHost(const ExecuteContext* context, const HostCall& call) {
  if (context != nullptr && !context->user_data.empty()) {
    const auto& callbacks = *static_cast<const PythonCallbacks*>(context->user_data.front().second);
    if (call.index >= 0 && call.index < callbacks.count) {
      return CallPython(callbacks.callables[call.index], call);
    }
  }
  return absl::FailedPreconditionError(absl::StrCat("this run was not given Python callback ", call.index));
}

// Waits for the arrays.
absl::Status WriteSnapshots(const Dumper& dumper, std::string_view prefix,
                            absl::Span<Buffer* const> buffers) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i]->array->shape().type == ElementType::kToken) continue;
    const absl::StatusOr<Literal> value = buffers[i]->array->ToLiteral();
    if (!value.ok()) continue;  // The run reports that itself.
    KILN_RETURN_IF_ERROR(
        dumper.Write(absl::StrCat(prefix, "_", i, ".npy"), [&] { return tools::WriteNpy(*value); }));
  }
  return absl::OkStatus();
}

// `arguments`, `results` and `done` have an entry for each device.
absl::Status Execute(const Executable& executable, absl::Span<Device* const> devices,
                     const ExecuteOptions& options, Buffer* const* const* arguments, size_t argument_count,
                     Buffer** const* results, Completion** done) {
  absl::InlinedVector<client::Device*, 8> client_devices;
  absl::InlinedVector<client::Buffer*, 8> arrays;
  arrays.reserve(devices.size() * argument_count);
  for (size_t device = 0; device < devices.size(); ++device) {
    KILN_RETURN_IF_ERROR(devices[device]->CheckIsLocal());
    client_devices.push_back(devices[device]->device.get());
    for (size_t i = 0; i < argument_count; ++i) arrays.push_back(arguments[device][i]->array.get());
  }
  const Dumper& snapshots = executable.snapshots;
  const int run = snapshots.enabled() ? executable.snapshot_count++ : 0;
  const auto write_snapshots = [&](std::string_view role, Buffer* const* const* lists, size_t count) {
    for (size_t device = 0; snapshots.enabled() && device < devices.size(); ++device) {
      const std::string place = devices.size() > 1 ? absl::StrCat(".device_", devices[device]->id) : "";
      KILN_RETURN_IF_ERROR(
          WriteSnapshots(snapshots, absl::StrCat("run_", run, place, ".", role), {lists[device], count}));
    }
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(write_snapshots("argument", arguments, argument_count));
  const ExecuteContext* context = options.context;
  KILN_ASSIGN_OR_RETURN(
      client::Execution execution,
      executable.program->Execute(
          client_devices, arrays,
          {.kept_arguments = options.kept_arguments.span(),
           .may_be_asynchronous = executable.client->is_asynchronous,
           .call_host = [context](const HostCall& call) { return CallHost(context, call); }}));
  const size_t result_count = executable.result_memory_kinds.size();
  for (size_t device = 0; device < devices.size(); ++device) {
    for (size_t i = 0; i < result_count; ++i) {
      results[device][i] = new Buffer{std::move(execution.results[device * result_count + i]),
                                      devices[device]->memories[executable.result_memory_kinds[i]]};
    }
  }
  KILN_RETURN_IF_ERROR(write_snapshots("result", results, result_count));
  for (size_t device = 0; done != nullptr && device < devices.size(); ++device) {
    done[device] = new Completion(execution.done);
  }
  return absl::OkStatus();
}

}  // namespace

void AddExecutionEntryPoints(EntryPoints& api) {
  api.Add("LoadedExecutable_Execute",
          [](const ExecutableHandle* handle, const ExecuteOptions* options, Buffer* const* const* arguments,
             size_t device_count, size_t argument_count, Buffer** const* results, Completion** done,
             Device* device) {
            if (handle->is_deleted) return InvalidArgument("the executable has been deleted");
            const Executable& executable = *handle->executable;
            const absl::Span<Device* const> devices =
                device != nullptr ? absl::MakeConstSpan(&device, 1) : executable.placement.devices;
            KILN_REQUIRE(device_count == devices.size(), "the executable is for ", devices.size(),
                         " of this process's devices, not ", device_count);
            if (devices.empty()) return absl::OkStatus();
            return Execute(executable, devices, *options, arguments, argument_count, results, done);
          });

  api.Add("ExecuteContext_Create", [](ExecuteContext*& context) { context = new ExecuteContext; });
  api.Add("ExecuteContext_Destroy", [](ExecuteContext* context) { delete context; });
  api.Add("FFI_UserData_Add", [](ExecuteContext* context, int64_t type, void* data) {
    context->user_data.emplace_back(type, data);
  });
}

}  // namespace kiln::pjrt
