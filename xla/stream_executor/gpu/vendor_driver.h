// What NVIDIA's and AMD's drivers share beyond their calls: how they are loaded, and asked about their GPUs.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/status.h"
#include "xla/stream_executor/gpu/driver.h"
#include "xla/stream_executor/shared_library.h"

namespace kiln::driver {

// The fields that are a device's attributes, with the numbers that the vendor's enumeration gives them.
template <typename Attribute>
std::vector<std::pair<int*, int>> AttributesOf(DeviceDescription& description) {
  return {{&description.compute_major, Attribute::kComputeMajor},
          {&description.compute_minor, Attribute::kComputeMinor},
          {&description.warp_size, Attribute::kWarpSize},
          {&description.multiprocessors, Attribute::kMultiprocessors},
          {&description.max_threads_per_multiprocessor, Attribute::kMaxThreadsPerMultiprocessor},
          {&description.max_threads_per_block, Attribute::kMaxThreadsPerBlock},
          {&description.max_shared_bytes_per_block, Attribute::kMaxSharedBytesPerBlock},
          {&description.max_blocks, Attribute::kMaxBlocks},
          {&description.l2_cache_bytes, Attribute::kL2CacheBytes}};
}

class VendorDriver : public Driver {
 public:
  absl::StatusOr<int> CountDevices() const final;
  absl::StatusOr<int> OrdinalOf(const void* address) const final;

 protected:
  enum class Vendor { kNvidia, kAmd };

  // Opens the first of `names` that loads, and binds the common calls.
  absl::StatusOr<SharedLibrary> BindCommonCalls(Vendor vendor, absl::Span<const std::string_view> names);

  template <typename Signature>
  absl::Status Bind(const SharedLibrary& library, const char* symbol, Call<Signature>& call) const {
    call = {this, symbol};
    return library.Bind(symbol, call.function);
  }

  // All but the context and the target. `Attribute` has the vendor's numbers.
  template <typename Attribute>
  absl::StatusOr<Gpu> Describe(int ordinal) const {
    KILN_ASSIGN_OR_RETURN(Gpu gpu, Identify(ordinal));
    for (const auto& [field, number] : AttributesOf<Attribute>(gpu.description))
      KILN_RETURN_IF_ERROR(GetDeviceAttribute(field, number, gpu.handle));
    return gpu;
  }

  absl::Status CheckPeers(const Gpu& gpu, const Gpu& peer) const;

  KILN_DRIVER_QUERIES(KILN_DECLARE_CALL)

 private:
  absl::StatusOr<Gpu> Identify(int ordinal) const;
};

// For the rows of a vendor's own calls. The second expects a `library` and a `status`.
#define KILN_DECLARE_OWN_CALL(symbol, ...) Call<Result(__VA_ARGS__)> symbol;
#define KILN_BIND_OWN_CALL(symbol, ...) status.Update(Bind(library, #symbol, symbol));

}  // namespace kiln::driver
