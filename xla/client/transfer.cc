#include "xla/client/transfer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "xla/base/status.h"
#include "xla/client/strided_copy.h"

namespace kiln::client {
namespace {

constexpr int64_t kChunkSize = 8 << 20;
constexpr int kChunksInFlight = 4;
// An upload this small holds up the compute stream for less time than it takes to hear that it has arrived.
constexpr int64_t kLargestInlineUpload = 256 << 10;

std::shared_ptr<void> Advanced(const std::shared_ptr<void>& memory, int64_t offset) {
  return {memory, static_cast<std::byte*>(memory.get()) + offset};
}

}  // namespace

void CopyOnStream(Stream& stream, std::shared_ptr<void> from, std::shared_ptr<void> to, int64_t size,
                  const Completion& done) {
  const absl::Status started = size > 0 ? stream.Copy(from.get(), to.get(), size) : absl::OkStatus();
  stream.OnCompletion(
      [from = std::move(from), to = std::move(to), started, done](absl::Status status) mutable {
        from = to = nullptr;
        status.Update(started);
        done.Finish(std::move(status));
      });
}

absl::StatusOr<Progress> Upload(Device& device, const std::shared_ptr<void>& to, int64_t size,
                                absl::FunctionRef<void(absl::Span<uint8_t>, int64_t)> fill) {
  if (size == 0) return Progress();
  const Completion done = Completion::Pending();
  const bool is_inline = size <= kLargestInlineUpload;
  Stream& stream = is_inline ? *device.streams().compute : *device.streams().upload;
  std::array<Completion, kChunksInFlight> arrivals;
  for (int64_t offset = 0; offset < size; offset += kChunkSize) {
    Completion& arrival = arrivals[offset / kChunkSize % kChunksInFlight];
    KILN_RETURN_IF_ERROR(arrival.Wait());
    const int64_t count = std::min(kChunkSize, size - offset);
    KILN_ASSIGN_OR_RETURN(std::shared_ptr<void> chunk, device.Allocate(count, Place::kHost));
    fill(absl::MakeSpan(static_cast<uint8_t*>(chunk.get()), count), offset);
    KILN_RETURN_IF_ERROR(stream.Copy(chunk.get(), Advanced(to, offset).get(), count));
    arrival = Completion::Pending();
    stream.OnCompletion([chunk = std::move(chunk), to = to, is_last = offset + count == size, arrival,
                         done](const absl::Status& status) mutable {
      chunk = to = nullptr;
      arrival.Finish(status);
      if (is_last || !status.ok()) done.Finish(status);
    });
  }
  device.Track(done);
  return Progress{is_inline ? Completion() : done, done};
}

void Download(Device& device, std::shared_ptr<void> from, void* to, int64_t size, const Completion& done) {
  const int64_t count = std::min(kChunkSize, size);
  // Not Device::Allocate, which may wait for this very thread.
  absl::StatusOr<std::shared_ptr<void>> chunk =
      device.processor().memory(MemorySpace::kPinned).Allocate(count);
  if (!chunk.ok()) return done.Finish(chunk.status());
  const Completion arrival = Completion::Pending();
  arrival.OnReady([&device, rest = count < size ? Advanced(from, count) : nullptr, to, size, count,
                   chunk = *chunk, done](const absl::Status& status) mutable {
    if (!status.ok()) return done.Finish(status);
    const Completion rest_done = rest == nullptr ? Completion() : Completion::Pending();
    if (rest != nullptr) {
      Download(device, std::move(rest), static_cast<std::byte*>(to) + count, size - count, rest_done);
    }
    CopyToRowMajor({{ElementType::kU8, {count}}, chunk.get()}, to);
    rest_done.OnReady([done](const absl::Status& outcome) { done.Finish(outcome); });
  });
  CopyOnStream(*device.streams().download, std::move(from), *std::move(chunk), count, arrival);
}

}  // namespace kiln::client
