#include "xla/client/buffer.h"

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "xla/base/status.h"
#include "xla/client/transfer.h"

namespace kiln::client {
namespace {

constexpr int64_t kGpuAlignment = 16;  // Kernels load and store vectors of this size.

bool IsOnHost(const Device& device, Place place) { return !device.is_gpu() || place == Place::kHost; }

// Kiln keeps the unused high bits of such an element zero, and other libraries need not.
bool IsNarrowerThanByte(ElementType type) { return BitWidth(type) > 1 && BitWidth(type) < 8; }

void Canonicalize(ElementType type, absl::Span<uint8_t> bytes) {
  if (IsNarrowerThanByte(type)) {
    const uint8_t mask = (1 << BitWidth(type)) - 1;
    for (uint8_t& element : bytes) element &= mask;
  } else if (type == ElementType::kPred) {
    // Kernels read any other byte as true too, but a view of the buffer would show the difference.
    for (uint8_t& element : bytes) element = element != 0;
  }
}

absl::StatusOr<Progress> Write(const StridedArray& array, Device& device, const Contents& contents) {
  const int64_t size = array.shape.byte_size();
  if (IsOnHost(device, contents.place)) {
    CopyToRowMajor(array, contents.memory.get());
    Canonicalize(array.shape.type, absl::MakeSpan(static_cast<uint8_t*>(contents.memory.get()), size));
    return Progress();
  }
  std::unique_ptr<uint8_t[]> dense;
  if (!array.IsRowMajor()) {
    dense = std::make_unique_for_overwrite<uint8_t[]>(size);
    CopyToRowMajor(array, dense.get());
  }
  const uint8_t* bytes = dense != nullptr ? dense.get() : static_cast<const uint8_t*>(array.data);
  return Upload(device, contents.memory, size, [&](absl::Span<uint8_t> chunk, int64_t offset) {
    CopyToRowMajor({{ElementType::kU8, {std::ssize(chunk)}}, bytes + offset}, chunk.data());
    Canonicalize(array.shape.type, chunk);
  });
}

}  // namespace

Buffer::Buffer(Device& device, Shape shape, Contents contents, Progress progress)
    : device_(device),
      shape_(std::move(shape)),
      progress_(std::move(progress)),
      is_on_host_(IsOnHost(device, contents.place)),
      contents_(std::make_shared<Contents>(std::move(contents))) {}

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::CopyOf(const StridedArray& array, Device& device,
                                                       Place place) {
  Contents contents{.place = place};
  KILN_ASSIGN_OR_RETURN(contents.memory, device.Allocate(array.shape.byte_size(), place));
  KILN_ASSIGN_OR_RETURN(Progress progress, Write(array, device, contents));
  return std::make_unique<Buffer>(device, array.shape, std::move(contents), std::move(progress));
}

int64_t Buffer::Alignment(ElementType type, const Device& device, Place place) {
  return IsOnHost(device, place) ? ByteWidth(ComponentType(type)) : kGpuAlignment;
}

bool Buffer::CanBorrow(const StridedArray& array, const Device& device, Place place) {
  return array.shape.byte_size() > 0 && array.IsRowMajor() && !IsNarrowerThanByte(array.shape.type) &&
         reinterpret_cast<uintptr_t>(array.data) % Alignment(array.shape.type, device, place) == 0;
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

bool Buffer::IsBeingCopied() const {
  const std::lock_guard lock(mutex_);
  return !absl::c_all_of(copies_, std::mem_fn(&Completion::IsReady));
}

absl::StatusOr<Completion> Buffer::CopyWhenReady(Copy copy) const {
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<const Contents> contents, Hold());
  Completion done = Completion::Pending();
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(copies_, std::mem_fn(&Completion::IsReady));
    copies_.push_back(done);
  }
  if (device_.is_gpu()) device_.Track(done);
  ready().OnReady(
      [copy = std::move(copy), memory = contents->memory, done](const absl::Status& status) mutable {
        if (!status.ok()) return done.Finish(status);
        std::exchange(copy, nullptr)(std::move(memory), done);
      });
  return done;
}

absl::StatusOr<std::unique_ptr<Buffer>> Buffer::CopyTo(Device& device, Place place) const {
  KILN_REQUIRE(device.processor().platform() == device_.processor().platform(), "a buffer of platform ",
               device_.processor().platform(), " cannot be copied straight to ",
               device.processor().platform());
  const int64_t size = shape_.byte_size();
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, device.Allocate(size, place));
  Stream* stream = nullptr;
  if (!IsOnHost(device, place)) {
    stream = device.streams().upload.get();
    KILN_RETURN_IF_ERROR(device.processor().EnablePeerAccess(device_.processor()).status());
  } else if (!is_on_host_) {
    stream = device_.streams().download.get();
  }
  auto copy = [stream, size, to = memory](std::shared_ptr<void> from, const Completion& done) mutable {
    if (stream != nullptr) return CopyOnStream(*stream, std::move(from), std::move(to), size, done);
    CopyToRowMajor({{ElementType::kU8, {size}}, from.get()}, to.get());
    from = to = nullptr;
    done.Finish(absl::OkStatus());
  };
  KILN_ASSIGN_OR_RETURN(const Completion copied, CopyWhenReady(std::move(copy)));
  if (device.is_gpu() && &device != &device_) device.Track(copied);
  return std::make_unique<Buffer>(device, shape_, Contents{.memory = memory, .place = place},
                                  Progress{copied, copied});
}

absl::StatusOr<Completion> Buffer::Read(void* destination, DimensionSpan major_to_minor) const {
  StridedArray source{{shape_.type, Pick(shape_.dimensions, major_to_minor)},
                      nullptr,
                      Pick(RowMajorStrides(shape_.dimensions), major_to_minor)};
  for (int64_t& stride : source.byte_strides) stride *= ByteWidth(shape_.type);
  if (is_on_host_) {
    return CopyWhenReady([source, destination](std::shared_ptr<void> from, const Completion& done) mutable {
      source.data = from.get();
      CopyToRowMajor(source, destination);
      from = nullptr;
      done.Finish(absl::OkStatus());
    });
  }
  if (!source.IsRowMajor()) {
    KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Buffer> on_host, CopyTo(device_, Place::kHost));
    return on_host->Read(destination, major_to_minor);
  }
  return CopyWhenReady([&device = device_, destination, size = shape_.byte_size()](std::shared_ptr<void> from,
                                                                                   const Completion& done) {
    Download(device, std::move(from), destination, size, done);
  });
}

absl::StatusOr<Literal> Buffer::ToLiteral() const {
  Literal literal(shape_);
  KILN_ASSIGN_OR_RETURN(const Completion copied, Read(literal.mutable_data(), Sequence(shape_.rank())));
  KILN_RETURN_IF_ERROR(copied.Wait());
  return literal;
}

}  // namespace kiln::client
