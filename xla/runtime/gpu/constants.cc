#include "xla/runtime/gpu/constants.h"

#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "xla/base/status.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/stream_executor/weak_cache.h"

namespace kiln {
namespace {

struct GpuConstant {
  using Key = std::pair<Device*, std::string_view>;
  Key key() const { return {gpu, BytesOf(literal)}; }

  Device* gpu;
  Literal literal;
  DeviceMemory memory;
};

}  // namespace

absl::StatusOr<std::vector<std::shared_ptr<void>>> UploadConstants(absl::Span<const Literal> constants,
                                                                   Device& gpu) {
  static absl::NoDestructor<WeakCache<GpuConstant>> cache;
  std::vector<std::shared_ptr<void>> copies;
  std::unique_ptr<Stream> stream;
  for (const Literal& literal : constants) {
    const std::string_view bytes = BytesOf(literal);
    const auto upload = [&]() -> absl::StatusOr<std::unique_ptr<GpuConstant>> {
      if (stream == nullptr) {
        KILN_ASSIGN_OR_RETURN(stream, gpu.CreateStream());
      }
      KILN_ASSIGN_OR_RETURN(DeviceMemory memory, gpu.memory().Allocate(bytes.size()));
      KILN_RETURN_IF_ERROR(stream->Copy(bytes.data(), memory.get(), bytes.size()));
      KILN_RETURN_IF_ERROR(stream->Synchronize());
      return std::make_unique<GpuConstant>(&gpu, literal, std::move(memory));
    };
    KILN_ASSIGN_OR_RETURN(const std::shared_ptr<GpuConstant> constant, cache->Get({&gpu, bytes}, upload));
    copies.emplace_back(constant, constant->memory.get());
  }
  return copies;
}

}  // namespace kiln
