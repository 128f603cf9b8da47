#include "xla/pjrt/buffer.h"

#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"
#include "xla/pjrt/client.h"
#include "xla/pjrt/entry_points.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::pjrt {
namespace {

using client::Completion;
using client::Contents;
using client::StridedArray;

enum class HostSemantics : int32_t { kValidDuringCall, kValidUntilCopied, kImmutableShared, kMutableShared };

// The `kiln` package passes one of these in place of a DLPack tensor's stream, which is the device's own or
// none. Any other value is a stream on which another library is still computing the array.
enum class DlpackCopy : intptr_t { kIfNeeded, kAlways, kNever };

// What NumPy views and DLPack consumers hold. The holds are not in the buffers, because jaxlib destroys a
// deleted array's buffer even while a DLPack consumer still reads its memory.
class Exports {
 public:
  static Exports& Get() {
    static absl::NoDestructor<Exports> exports;
    return *exports;
  }

  void Add(const Buffer* buffer, std::shared_ptr<const Contents> contents) {
    const std::lock_guard lock(mutex_);
    holds_.emplace(buffer, std::move(contents));
  }

  // The latest, since an earlier one may be of a destroyed buffer that had the same address.
  std::shared_ptr<const Contents> Remove(const Buffer* buffer) {
    const std::lock_guard lock(mutex_);
    auto [first, end] = holds_.equal_range(buffer);
    return first == end ? nullptr : std::move(holds_.extract(--end).mapped());
  }

 private:
  ForkSafeMutex mutex_;
  std::multimap<const Buffer*, std::shared_ptr<const Contents>> holds_;
};

absl::StatusOr<Dimensions> MajorToMinor(const MemoryLayout* layout, int64_t rank) {
  const Dimensions row_major = Sequence(rank);
  if (layout == nullptr) return row_major;
  if (layout->is_strided || layout->tile_ranks.size != 0) return Unimplemented("Kiln has no tiled layouts");
  Dimensions order(layout->minor_to_major.span().rbegin(), layout->minor_to_major.span().rend());
  if (!absl::c_is_permutation(order, row_major)) return InvalidArgument("a layout must list each dimension");
  return order;
}

absl::StatusOr<Memory*> MemoryOf(const Device* device, Memory* memory) {
  if (memory != nullptr) return memory;
  KILN_RETURN_IF_ERROR(device->CheckIsLocal());
  return device->memories[0];
}

// Sharing is allowed at any address, but users do overwrite a NumPy array after passing it to JAX. So Kiln
// shares only an array that XLA:CPU would share too, and only if a copy would take noticeable time.
bool ShouldBorrow(const StridedArray& array, const client::Device& device) {
  constexpr int64_t kSmallestBorrowed = 4096;
  return !device.is_gpu() && reinterpret_cast<uintptr_t>(array.data) % kBufferAlignment == 0 &&
         array.shape.byte_size() >= kSmallestBorrowed && client::Buffer::CanBorrow(array, device);
}

template <typename Release>
Contents Borrowed(const StridedArray& array, const Memory& memory, Release release) {
  return {
      {const_cast<void*>(array.data), [release](void*) { release(); }}, /*is_borrowed=*/true, memory.place()};
}

// Borrows a host array's memory or copies it, and calls `release` when done with it. A failure never calls
// it.
template <typename Release>
absl::StatusOr<Buffer*> Import(const StridedArray& array, Memory* memory, bool borrow, Release release) {
  client::Device& device = *memory->device->device;
  if (borrow) {
    return new Buffer{
        std::make_unique<client::Buffer>(device, array.shape, Borrowed(array, *memory, release)), memory};
  }
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<client::Buffer> copy,
                        client::Buffer::CopyOf(array, device, memory->place()));
  release();
  return new Buffer{std::move(copy), memory};
}

// The same for an array in a GPU's memory, which is ready in the order of the compute stream.
template <typename Release>
absl::StatusOr<Buffer*> ImportFromGpu(const StridedArray& array, Memory* memory, bool borrow,
                                      Release release) {
  client::Device& device = *memory->device->device;
  const Completion ready = Completion::Pending();
  device.streams().compute->OnCompletion([ready](absl::Status status) { ready.Finish(std::move(status)); });
  const auto view = [&](auto let_go) {
    return std::make_unique<client::Buffer>(device, array.shape, Borrowed(array, *memory, let_go),
                                            client::Progress{.done = ready});
  };
  if (borrow) return new Buffer{view(release), memory};
  // The caller may overwrite the array as soon as it has a copy, so both ways wait.
  std::unique_ptr<client::Buffer> copy;
  if (array.IsRowMajor()) {
    KILN_ASSIGN_OR_RETURN(copy, view([] {})->CopyTo(device));
    KILN_RETURN_IF_ERROR(copy->ready().Wait());
  } else {
    KILN_ASSIGN_OR_RETURN(const Literal as_stored, view([] {})->ToLiteral());
    KILN_ASSIGN_OR_RETURN(
        copy, client::Buffer::CopyOf({array.shape, as_stored.bytes().data(), array.byte_strides}, device));
  }
  release();
  return new Buffer{std::move(copy), memory};
}

// JAX turns an error that says "is not aligned to" into its own advice.
absl::Status WhyNotShared(const StridedArray& array, const Memory& memory) {
  if (!array.IsRowMajor()) return InvalidArgument("an array that is not row-major requires a copy");
  return InvalidArgument("the array is not aligned to ",
                         client::Buffer::Alignment(array.shape.type, *memory.device->device, memory.place()),
                         " bytes.");
}

absl::Status CopyTo(const Buffer* source, Memory* memory, Buffer*& copy) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<client::Buffer> array,
                        source->array->CopyTo(*memory->device->device, memory->place()));
  copy = new Buffer{std::move(array), memory};
  return absl::OkStatus();
}

void AddCreationEntryPoints(EntryPoints& api) {
  api.Add("Client_BufferFromHostBuffer",
          [](const Client*, const void* data, BufferType type, Array<int64_t> dimensions,
             Array<int64_t> byte_strides, HostSemantics semantics, const Device* device, Memory* memory,
             const MemoryLayout*, Completion*& done_with_data, Buffer*& buffer) {
            KILN_ASSIGN_OR_RETURN(Shape shape, MakeShape(type, dimensions.span()));
            const StridedArray array{std::move(shape), data,
                                     Dimensions(byte_strides.data, byte_strides.data + byte_strides.size)};
            KILN_ASSIGN_OR_RETURN(memory, MemoryOf(device, memory));
            const bool borrow =
                semantics >= HostSemantics::kImmutableShared && ShouldBorrow(array, *memory->device->device);
            const Completion done = borrow ? Completion::Pending() : Completion();
            KILN_ASSIGN_OR_RETURN(buffer, Import(array, memory, borrow, [borrow, done] {
                                    if (borrow) done.Finish(absl::OkStatus());
                                  }));
            done_with_data = new Completion(done);
            return absl::OkStatus();
          });

  api.Add("Client_CreateViewOfDeviceBuffer",
          [](const Client*, void* data, Array<int64_t> dimensions, BufferType type,
             const MemoryLayout* layout, const Device* device, void (*release)(void*, void*),
             void* release_argument, DlpackCopy copy, Buffer*& buffer, Memory* memory) {
            KILN_ASSIGN_OR_RETURN(const Shape shape, MakeShape(type, dimensions.span()));
            KILN_ASSIGN_OR_RETURN(const Dimensions order, MajorToMinor(layout, shape.rank()));
            StridedArray array{
                shape, data, Pick(RowMajorStrides(Pick(shape.dimensions, order)), InversePermutation(order))};
            for (int64_t& stride : array.byte_strides) stride *= ByteWidth(shape.type);
            KILN_ASSIGN_OR_RETURN(memory, MemoryOf(device, memory));
            client::Device& owner = *memory->device->device;
            const bool borrow =
                copy != DlpackCopy::kAlways && client::Buffer::CanBorrow(array, owner, memory->place());
            if (copy == DlpackCopy::kNever && !borrow && shape.byte_size() > 0) {
              return WhyNotShared(array, *memory);
            }
            const auto let_go = [=] {
              if (release != nullptr) release(data, release_argument);
            };
            if (!owner.is_gpu() || memory->place() == client::Place::kHost) {
              KILN_ASSIGN_OR_RETURN(buffer, Import(array, memory, borrow, let_go));
              return absl::OkStatus();
            }
            Stream& stream = *owner.streams().compute;
            if (void* producer = std::bit_cast<void*>(copy);
                copy > DlpackCopy::kNever && producer != stream.native_handle()) {
              KILN_RETURN_IF_ERROR(stream.WaitForForeign(producer));
            }
            KILN_ASSIGN_OR_RETURN(buffer, ImportFromGpu(array, memory, borrow, let_go));
            return absl::OkStatus();
          });

  api.Add("Client_CreateUninitializedBuffer",
          [](const Client*, Array<int64_t> dimensions, BufferType type, const MemoryLayout*,
             const Device* device, Memory* memory, Buffer*& buffer) {
            // Zeros, because not every pattern of bits is a value of every type.
            static constexpr std::byte kZero[16] = {};
            KILN_ASSIGN_OR_RETURN(const Shape shape, MakeShape(type, dimensions.span()));
            const StridedArray zeros{shape, kZero, Dimensions(shape.rank(), 0)};
            KILN_ASSIGN_OR_RETURN(memory, MemoryOf(device, memory));
            KILN_ASSIGN_OR_RETURN(buffer, Import(zeros, memory, /*borrow=*/false, [] {}));
            return absl::OkStatus();
          });

  api.Add("Buffer_CopyToMemory",
          [](const Buffer* source, Memory* memory, Buffer*& copy) { return CopyTo(source, memory, copy); });
  api.Add("Buffer_CopyToDevice", [](const Buffer* source, const Device* device, Buffer*& copy) {
    KILN_ASSIGN_OR_RETURN(Memory* const memory, MemoryOf(device, nullptr));
    return CopyTo(source, memory, copy);
  });
}

void AddExportEntryPoints(EntryPoints& api) {
  api.Add("Buffer_ToHostBuffer", [](const Buffer* buffer, const MemoryLayout* layout, void* destination,
                                    size_t& size, Completion*& done) {
    const Shape& shape = buffer->array->shape();
    if (destination == nullptr) {  // The caller asks only for the size.
      size = shape.byte_size();
      return absl::OkStatus();
    }
    if (size < shape.byte_size()) return InvalidArgument(shape, " does not fit in ", size, " bytes");
    KILN_ASSIGN_OR_RETURN(const Dimensions order, MajorToMinor(layout, shape.rank()));
    KILN_ASSIGN_OR_RETURN(Completion copied, buffer->array->Read(destination, order));
    done = new Completion(std::move(copied));
    return absl::OkStatus();
  });

  const auto address = [](const Buffer* buffer, void*& data) {
    KILN_ASSIGN_OR_RETURN(const std::shared_ptr<const Contents> contents, buffer->array->Hold());
    data = contents->memory.get();
    return absl::OkStatus();
  };
  api.Add("Buffer_UnsafePointer", address);
  api.Add("Buffer_OpaqueDeviceMemoryDataPointer", address);
  api.Add("Buffer_IncreaseExternalReferenceCount", [](const Buffer* buffer) {
    KILN_ASSIGN_OR_RETURN(std::shared_ptr<const Contents> contents, buffer->array->Hold());
    Exports::Get().Add(buffer, std::move(contents));
    return absl::OkStatus();
  });
  api.Add("Buffer_DecreaseExternalReferenceCount",
          [](const Buffer* buffer) { Exports::Get().Remove(buffer); });
}

}  // namespace

void AddBufferEntryPoints(EntryPoints& api) {
  AddCreationEntryPoints(api);
  AddExportEntryPoints(api);
  api.Add("Buffer_Destroy", [](Buffer* buffer) { delete buffer; });
  api.Add("Buffer_Delete", [](Buffer* buffer) { buffer->array->Delete(); });
  api.Add("Buffer_IsDeleted",
          [](const Buffer* buffer, bool& deleted) { deleted = buffer->array->IsDeleted(); });
  api.Add("Buffer_ReadyEvent",
          [](const Buffer* buffer, Completion*& ready) { ready = new Completion(buffer->array->ready()); });

  api.Add("Buffer_ElementType",
          [](const Buffer* buffer, BufferType& type) { type = ToBufferType(buffer->array->shape().type); });
  const auto dimensions = [](const Buffer* buffer, Array<int64_t>& sizes) {
    sizes = buffer->array->shape().dimensions;
  };
  api.Add("Buffer_Dimensions", dimensions);
  api.Add("Buffer_UnpaddedDimensions", dimensions);
  api.Add("Buffer_DynamicDimensionIndices", [](const Buffer*, Array<size_t>& dynamic) { dynamic = {}; });
  api.Add("Buffer_OnDeviceSizeInBytes",
          [](const Buffer* buffer, size_t& size) { size = buffer->array->shape().byte_size(); });
  api.Add("Buffer_Device", [](const Buffer* buffer, Device*& device) { device = buffer->memory->device; });
  api.Add("Buffer_Memory", [](const Buffer* buffer, Memory*& memory) { memory = buffer->memory; });
  api.Add("Buffer_IsOnCpu",
          [](const Buffer* buffer, bool& is_on_cpu) { is_on_cpu = buffer->array->is_on_host(); });
}

}  // namespace kiln::pjrt
