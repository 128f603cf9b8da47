// Arrays on a device.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "xla/base/literal.h"
#include "xla/base/shape.h"
#include "xla/client/completion.h"
#include "xla/client/device.h"
#include "xla/client/strided_copy.h"

namespace kiln::client {

// A buffer's bytes, which can be held in two ways. Holding the Contents keeps them from being donated. A run
// or a copy holds only `memory`: a donation is ordered behind it, or else its result gets other memory.
struct Contents {
  std::shared_ptr<void> memory;
  bool is_borrowed = false;  // From another library, so never written.
  Place place = Place::kDevice;
};

// An immutable array whose value may still be being computed. Thread-safe.
class Buffer {
 public:
  Buffer(Device& device, Shape shape, Contents contents, Progress progress = {});
  // Is done with `array` on return.
  static absl::StatusOr<std::unique_ptr<Buffer>> CopyOf(const StridedArray& array, Device& device,
                                                        Place place = Place::kDevice);
  // Whether a buffer can use the array's own memory as its borrowed contents.
  static bool CanBorrow(const StridedArray& array, const Device& device, Place place = Place::kDevice);
  // In bytes: what a borrowed address must be a multiple of.
  static int64_t Alignment(ElementType type, const Device& device, Place place = Place::kDevice);

  Device& device() const { return device_; }
  const Shape& shape() const { return shape_; }
  const Completion& ready() const { return progress_.done; }
  const Completion& issued() const { return progress_.issued; }
  bool is_on_host() const { return is_on_host_; }

  // Fails if the buffer was deleted or donated.
  absl::StatusOr<std::shared_ptr<const Contents>> Hold() const;
  // The memory goes when those who hold it let go.
  void Delete();
  bool IsDeleted() const;
  // Deletes the buffer if the caller's is the only hold on it, and says whether it did.
  bool Surrender();
  bool IsBeingCopied() const;

  // `device` is of the same platform.
  absl::StatusOr<std::unique_ptr<Buffer>> CopyTo(Device& device, Place place = Place::kDevice) const;
  // Copies the value out with its dimensions in the given order. `destination` must last until that is done.
  absl::StatusOr<Completion> Read(void* destination, DimensionSpan major_to_minor) const;
  absl::StatusOr<Literal> ToLiteral() const;  // Waits.

 private:
  // Is given the buffer's memory, and finishes the completion once it has let go of it.
  using Copy = absl::AnyInvocable<void(std::shared_ptr<void>, const Completion&) &&>;
  absl::StatusOr<Completion> CopyWhenReady(Copy copy) const;

  Device& device_;
  const Shape shape_;
  const Progress progress_;
  const bool is_on_host_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Contents> contents_;
  mutable std::vector<Completion> copies_;
};

}  // namespace kiln::client
