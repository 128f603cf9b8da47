// What the two test drivers share: their devices, and the counting and failing of calls.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "xla/stream_executor/gpu/vendor_driver.h"
#include "xla/stream_executor/simulated/simulation.h"

namespace kiln::driver::test {

// Each driver defines these two.
Context* MakeContext(int ordinal);
absl::Status GetDeviceAttribute(int* value, int attribute, int device);

Context* NewContext(Context::Rules rules, DeviceDescription description, int ordinal);
absl::StatusOr<Context*> ContextOf(int device);

// The other queries.
absl::Status Initialize(unsigned flags);
absl::Status GetVersion(int* version);
absl::Status GetDeviceCount(int* count);
absl::Status GetDevice(int* device, int ordinal);
absl::Status GetDeviceName(char* name, int size, int device);
absl::Status GetDeviceMemory(size_t* bytes, int device);
absl::Status CanAccessPeer(int* can_access, int device, int peer);  // Device 2 has no links.
absl::Status GetPointerAttribute(void* value, PointerAttribute attribute, void* address);

absl::Status EnablePeer(const Context& peer);

template <typename Attribute>
absl::Status GetCommonAttribute(int* value, int attribute, int device) {
  const absl::StatusOr<Context*> context = ContextOf(device);
  if (!context.ok()) return context.status();
  DeviceDescription description = (*context)->description;
  for (const auto& [field, number] : AttributesOf<Attribute>(description)) {
    if (number != attribute) continue;
    *value = *field;
    return absl::OkStatus();
  }
  return simulated::Refuse(kInvalidValue, "A device has no attribute ", attribute);
}

// `Parameters` is the vendor's description of a kernel node.
template <typename Parameters>
LaunchDimensions DimensionsOf(const Parameters& launch) {
  return {.blocks = launch.blocks, .threads = launch.threads, .shared_bytes = launch.shared_bytes};
}

template <typename Parameters>
absl::Status AddKernelNode(Node** node, Graph* graph, Node* const* dependencies, size_t count,
                           const Parameters* launch) {
  return simulated::AddKernelNode(node, graph, {dependencies, count}, launch->function, DimensionsOf(*launch),
                                  launch->parameters);
}

template <typename Parameters>
absl::Status SetKernelNode(GraphInstance* instance, Node* node, const Parameters* launch) {
  return simulated::SetKernelNode(instance, node, launch->function, DimensionsOf(*launch),
                                  launch->parameters);
}

// A kernel whose arguments must all be addresses on its device. Its registers allow 512 threads.
simulated::KernelCode MakeKernel(std::string_view name, int argument_count);
int CountOccurrences(std::string_view text, std::string_view piece);

const char* NameOf(Result result);
Result& LastError();  // Of this thread.

// Counts the call, and runs it unless it is due to fail.
Result Intercept(std::string_view name, bool needs_device, absl::FunctionRef<absl::Status()> call);

template <size_t kSize>
struct Name {
  explicit constexpr Name(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text); }
  char text[kSize];
};

template <Name kName, bool kNeedsDevice, auto kFunction>
struct Intercepted;
template <Name kName, bool kNeedsDevice, typename... Arguments, absl::Status (*kFunction)(Arguments...)>
struct Intercepted<kName, kNeedsDevice, kFunction> {
  static Result Call(Arguments... arguments) {
    return Intercept(kName.text, kNeedsDevice, [&] { return kFunction(arguments...); });
  }
};

// Exports `function` as `symbol`. An indirect function spares each a definition that repeats its parameters.
#define KILN_EXPORT(symbol, name, needs_device, function)                                    \
  extern "C" void* Resolve_##symbol() {                                                      \
    return reinterpret_cast<void*>(&Intercepted<Name(#name), needs_device, function>::Call); \
  }                                                                                          \
  extern "C" [[gnu::ifunc("Resolve_" #symbol)]] void symbol();

}  // namespace kiln::driver::test
