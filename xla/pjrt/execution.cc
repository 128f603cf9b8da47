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
absl::Status WriteSnapshots(const Dumper& dumper, int run, std::string_view role,
                            absl::Span<Buffer* const> buffers) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i]->array->shape().type == ElementType::kToken) continue;
    const absl::StatusOr<Literal> value = buffers[i]->array->ToLiteral();
    if (!value.ok()) continue;  // The run reports that itself.
    KILN_RETURN_IF_ERROR(dumper.Write(absl::StrCat("run_", run, ".", role, "_", i, ".npy"),
                                      [&] { return tools::WriteNpy(*value); }));
  }
  return absl::OkStatus();
}

absl::Status Execute(const Executable& executable, Device& device, const ExecuteOptions& options,
                     absl::Span<Buffer* const> arguments, Buffer** results, Completion** done) {
  absl::InlinedVector<client::Buffer*, 8> arrays;
  arrays.reserve(arguments.size());
  for (const Buffer* argument : arguments) arrays.push_back(argument->array.get());
  const Dumper& snapshots = executable.snapshots;
  const int run = snapshots.enabled() ? executable.snapshot_count++ : 0;
  if (snapshots.enabled()) KILN_RETURN_IF_ERROR(WriteSnapshots(snapshots, run, "argument", arguments));
  const ExecuteContext* context = options.context;
  KILN_ASSIGN_OR_RETURN(
      client::Execution execution,
      executable.program->Execute(
          *device.device, arrays,
          {.kept_arguments = options.kept_arguments.span(),
           .may_be_asynchronous = executable.client->is_asynchronous,
           .call_host = [context](const HostCall& call) { return CallHost(context, call); }}));
  for (size_t i = 0; i < execution.results.size(); ++i) {
    results[i] =
        new Buffer{std::move(execution.results[i]), device.memories[executable.result_memory_kinds[i]]};
  }
  if (snapshots.enabled()) {
    KILN_RETURN_IF_ERROR(WriteSnapshots(snapshots, run, "result", {results, execution.results.size()}));
  }
  if (done != nullptr) *done = new Completion(std::move(execution.done));
  return absl::OkStatus();
}

}  // namespace

void AddExecutionEntryPoints(EntryPoints& api) {
  api.Add("LoadedExecutable_Execute",
          [](const ExecutableHandle* handle, const ExecuteOptions* options, Buffer* const* const* arguments,
             size_t device_count, size_t argument_count, Buffer** const* results, Completion** done,
             Device* device) {
            if (handle->is_deleted) return InvalidArgument("the executable has been deleted");
            if (device_count != 1) {
              return InvalidArgument("the executable is for one device, not ", device_count);
            }
            const Executable& executable = *handle->executable;
            return Execute(executable, device != nullptr ? *device : *executable.device, *options,
                           {arguments[0], argument_count}, results[0], done);
          });

  api.Add("ExecuteContext_Create", [](ExecuteContext*& context) { context = new ExecuteContext; });
  api.Add("ExecuteContext_Destroy", [](ExecuteContext* context) { delete context; });
  api.Add("FFI_UserData_Add", [](ExecuteContext* context, int64_t type, void* data) {
    context->user_data.emplace_back(type, data);
  });
}

}  // namespace kiln::pjrt
