#include "xla/client/buffer.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "xla/base/status.h"

namespace kiln::client {
namespace {

// Kiln keeps the unused high bits of such an element zero, and other libraries need not.
bool IsNarrowerThanByte(ElementType type) { return BitWidth(type) > 1 && BitWidth(type) < 8; }

}  // namespace

Buffer::Buffer(Device& device, Shape shape, Contents contents, Completion ready)
    : device_(device),
      shape_(std::move(shape)),
      ready_(std::move(ready)),
      contents_(std::make_shared<Contents>(std::move(contents))) {}

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::CopyOf(const StridedArray& array, Device& device) {
  const int64_t size = array.shape.byte_size();
  KILN_ASSIGN_OR_RETURN(DeviceMemory memory, device.memory().Allocate(size));
  CopyToRowMajor(array, memory.get());
  const absl::Span<uint8_t> bytes(static_cast<uint8_t*>(memory.get()), size);
  if (IsNarrowerThanByte(array.shape.type)) {
    const uint8_t mask = (1 << BitWidth(array.shape.type)) - 1;
    for (uint8_t& element : bytes) element &= mask;
  } else if (array.shape.type == ElementType::kPred) {
    // Kernels read any other byte as true too, but a view of the buffer would show the difference.
    for (uint8_t& element : bytes) element = element != 0;
  }
  return std::make_unique<Buffer>(device, array.shape, Contents{std::move(memory)});
}

bool Buffer::CanBorrow(const StridedArray& array) {
  return array.shape.byte_size() > 0 && array.IsRowMajor() && !IsNarrowerThanByte(array.shape.type) &&
         reinterpret_cast<uintptr_t>(array.data) % ByteWidth(ComponentType(array.shape.type)) == 0;
}

absl::StatusOr<std::shared_ptr<const Contents>> Buffer::Hold() const {
  const std::lock_guard lock(mutex_);
  if (contents_ == nullptr) return InvalidArgument("Buffer has been deleted or donated.");
  return contents_;
}

void Buffer::Delete() {
  std::shared_ptr<const Contents> dropped;  // A lender's release function must not run under the lock.
  const std::lock_guard lock(mutex_);
  dropped.swap(contents_);
}

bool Buffer::IsDeleted() const {
  const std::lock_guard lock(mutex_);
  return contents_ == nullptr;
}

bool Buffer::Surrender() {
  const std::lock_guard lock(mutex_);
  if (contents_.use_count() != 2) return false;
  std::atomic_thread_fence(std::memory_order_acquire);  // Earlier holders have finished reading.
  contents_.reset();
  return true;
}

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::CopyTo(Device& device) const {
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, device.memory().Allocate(shape_.byte_size()));
  KILN_ASSIGN_OR_RETURN(Completion copied, Read(memory.get(), Sequence(shape_.rank())));
  copied.OnReady([memory](const absl::Status&) {});  // The copy may outlast the new buffer.
  return std::make_unique<Buffer>(device, shape_, Contents{std::move(memory)}, std::move(copied));
}

absl::StatusOr<Completion> Buffer::Read(void* destination, DimensionSpan major_to_minor) const {
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<const Contents> contents, Hold());
  StridedArray source{{shape_.type, Pick(shape_.dimensions, major_to_minor)},
                      contents->memory.get(),
                      Pick(RowMajorStrides(shape_.dimensions), major_to_minor)};
  for (int64_t& stride : source.byte_strides) stride *= ByteWidth(shape_.type);
  if (ready_.IsReady()) {
    if (ready_.Wait().ok()) CopyToRowMajor(source, destination);
    return ready_;
  }
  return device_.Enqueue([source, destination, ready = ready_, memory = contents->memory](RunContext&) {
    KILN_RETURN_IF_ERROR(ready.Wait());
    CopyToRowMajor(source, destination);
    return absl::OkStatus();
  });
}

absl::StatusOr<Literal> Buffer::ToLiteral() const {
  Literal literal(shape_);
  KILN_ASSIGN_OR_RETURN(const Completion copied, Read(literal.mutable_data(), Sequence(shape_.rank())));
  KILN_RETURN_IF_ERROR(copied.Wait());
  return literal;
}

}  // namespace kiln::client
