// xla/python/kiln/_library.py declares the other side of each function and structure here. Those that can
// fail return the message of an error, or null.

#include "xla/pjrt/python_bridge.h"

#include <atomic>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "xla/base/file.h"
#include "xla/base/options.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/pjrt/abi.h"
#include "xla/pjrt/executable.h"
#include "xla/runtime/custom/user_kernels.h"
#include "xla/runtime/ffi/registry.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/platforms.h"

namespace kiln::pjrt {
namespace {

struct PythonArray {
  Text type;  // As in HLO text.
  Array<int64_t> dimensions;
  void* data;
};

// Each passes `outcome` to KilnPythonReply. One that a signal's exception cuts short returns without a sign.
// `arrays` holds the operands, then the results.
using PythonCaller = void (*)(absl::Status* outcome, void* callable, bool writes_in_place,
                              const PythonArray* arrays, size_t operand_count, size_t result_count);
std::atomic<PythonCaller> python_caller = nullptr;

using PythonInspector = void (*)(absl::Status* outcome, const char* key, size_t key_size,
                                 const char* sharding, size_t size);
std::atomic<PythonInspector> python_inspector = nullptr;

absl::Status OutcomeOf(auto function, auto... arguments) {
  static const absl::NoDestructor<absl::Status> kNoReply(
      absl::AbortedError("A Python callback was interrupted"));
  absl::Status outcome = *kNoReply;
  function(&outcome, arguments...);
  return outcome;
}

}  // namespace

absl::Status CallPython(void* callable, const HostCall& call) {
  const PythonCaller caller = python_caller;
  if (caller == nullptr) return absl::FailedPreconditionError("Python callbacks need the kiln package");
  std::vector<PythonArray> arrays;
  for (const absl::Span<const HostArray> list : {call.operands, call.results}) {
    for (const HostArray& array : list) {
      arrays.push_back({Name(array.shape->type), array.shape->dimensions, array.data});
    }
  }
  return OutcomeOf(caller, callable, call.writes_in_place, arrays.data(), call.operands.size(),
                   call.results.size());
}

absl::Status ReportShardingToPython(std::string_view key, std::string_view sharding) {
  const PythonInspector inspector = python_inspector;
  if (inspector == nullptr) return absl::OkStatus();
  return OutcomeOf(inspector, key.data(), key.size(), sharding.data(), sharding.size());
}

extern "C" {

void KilnPythonSetCallers(PythonCaller caller, PythonInspector inspector) {
  python_caller = caller;
  python_inspector = inspector;
}

void KilnPythonReply(absl::Status* outcome, const char* error) {
  *outcome = error == nullptr ? absl::OkStatus() : absl::InternalError(error);
}

void KilnPythonCatchInterrupts(pthread_t main_thread) { CatchInterrupts(main_thread); }

const char* KilnPythonHideFlagsFromJaxlib() { return MessageForC(HideFlagsFromJaxlib()); }

const char* KilnPythonRegisterTarget(const char* name, const char* platform, bool is_typed, void* instantiate,
                                     void* prepare, void* initialize, void* execute) {
  return MessageForC(
      RegisterCustomCallTarget(name, {is_typed, instantiate, prepare, initialize, execute}, platform));
}

// XLA_FFI_TypeInfo.
struct TypeInfo {
  Header header;
  void (*deleter)(void*);
};

const char* KilnPythonRegisterType(const char* name, int64_t* id, const TypeInfo* info) {
  const absl::StatusOr<int64_t> registered = RegisterForeignType(name, *id, info ? info->deleter : nullptr);
  if (registered.ok()) *id = *registered;
  return MessageForC(registered.status());
}

// Finds the GPU whose memory holds `address`.
const char* KilnPythonOrdinalOf(const char* platform_name, const void* address, int* ordinal) {
  return MessageForC([&] {
    KILN_ASSIGN_OR_RETURN(Platform* const platform, FindPlatform(platform_name));
    KILN_ASSIGN_OR_RETURN(*ordinal, platform->OrdinalOf(address));
    return absl::OkStatus();
  }());
}

// Calls `receive` only if one of Kiln's executables has this fingerprint.
const char* KilnPythonOptimizedText(const char* fingerprint, void (*receive)(const char* text)) {
  const absl::StatusOr<std::string> text = CatchingOutOfMemory([&] { return OptimizedText(fingerprint); });
  if (text.ok()) receive(text->c_str());
  return absl::IsNotFound(text.status()) ? nullptr : MessageForC(text.status());
}

const char* KilnPythonWriteFile(const char* path, const char* contents, size_t size) {
  return MessageForC(WriteFile(path, {contents, size}));
}

}  // extern "C"

}  // namespace kiln::pjrt
