#include "xla/stream_executor/gpu/vendor_driver.h"

namespace kiln::driver {

absl::StatusOr<SharedLibrary> VendorDriver::BindCommonCalls(Vendor vendor,
                                                            absl::Span<const std::string_view> names) {
  const bool is_nvidia = vendor == Vendor::kNvidia;
  absl::StatusOr<SharedLibrary> library = SharedLibrary::Open(names);
  if (!library.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat(is_nvidia ? "NVIDIA's GPU driver" : "AMD's HIP runtime",
                     " is not installed, or cannot be loaded: ", library.status().message()));
  }
  const auto symbol_of = [&](const char* cuda_symbol, const char* hip_symbol) {
    if (!is_nvidia) return hip_symbol;
    // Before CUDA 12.8 there is only the first version, which has the same parameters.
    const bool is_old =
        std::string_view(cuda_symbol) == "cuEventElapsedTime_v2" && library->Find(cuda_symbol) == nullptr;
    return is_old ? "cuEventElapsedTime" : cuda_symbol;
  };
  absl::Status status;
#define KILN_BIND_CALL(name, cuda_symbol, hip_symbol, ...) \
  status.Update(Bind(*library, symbol_of(#cuda_symbol, #hip_symbol), name));
  KILN_DRIVER_QUERIES(KILN_BIND_CALL)
  KILN_DRIVER_CALLS(KILN_BIND_CALL)
#undef KILN_BIND_CALL
  KILN_RETURN_IF_ERROR(status);
  return library;
}

absl::StatusOr<int> VendorDriver::CountDevices() const {
  int count = 0;
  absl::Status status = Initialize(0);
  if (status.ok()) status = GetDeviceCount(&count);
  if (status.ok() && count > 0) return count;
  return absl::FailedPreconditionError(
      absl::StrCat("The ", platform(), " driver finds no GPU", status.ok() ? "" : ": ", status.message()));
}

absl::StatusOr<int> VendorDriver::OrdinalOf(const void* address) const {
  int ordinal = 0;
  KILN_RETURN_IF_ERROR(GetPointerAttribute(&ordinal, kDeviceOrdinal, const_cast<void*>(address)));
  return ordinal;
}

absl::StatusOr<Gpu> VendorDriver::Identify(int ordinal) const {
  Gpu gpu{.description = {.ordinal = ordinal}};
  KILN_RETURN_IF_ERROR(GetDevice(&gpu.handle, ordinal));
  char name[256] = {};
  KILN_RETURN_IF_ERROR(GetDeviceName(name, sizeof name - 1, gpu.handle));
  gpu.description.name = name;
  size_t memory_bytes = 0;
  KILN_RETURN_IF_ERROR(GetDeviceMemory(&memory_bytes, gpu.handle));
  gpu.description.memory_bytes = static_cast<int64_t>(memory_bytes);
  KILN_RETURN_IF_ERROR(GetVersion(&gpu.description.driver_version));
  return gpu;
}

absl::Status VendorDriver::CheckPeers(const Gpu& gpu, const Gpu& peer) const {
  int can_access = 0;
  KILN_RETURN_IF_ERROR(CanAccessPeer(&can_access, gpu.handle, peer.handle));
  return can_access != 0 ? absl::OkStatus() : Unimplemented("The two GPUs are not linked");
}

}  // namespace kiln::driver
