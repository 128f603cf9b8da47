// Arrays on a device.
#pragma once

#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "xla/base/literal.h"
#include "xla/base/shape.h"
#include "xla/client/completion.h"
#include "xla/client/device.h"
#include "xla/client/strided_copy.h"

namespace kiln::client {

// A buffer's bytes, which can be held in two ways. Holding the Contents keeps them from being overwritten by
// a donation. Work on the device's stream holds only `memory`: a later donation is queued behind it anyway.
struct Contents {
  std::shared_ptr<void> memory;
  bool is_borrowed = false;  // From another library, so never written.
};

// An immutable array whose value may still be being computed. Thread-safe.
class Buffer {
 public:
  // `contents` holds the value once `ready` has succeeded.
  Buffer(Device& device, Shape shape, Contents contents, Completion ready = {});
  static absl::StatusOr<std::unique_ptr<Buffer>> CopyOf(const StridedArray& array, Device& device);
  // Whether a buffer can use the array's own memory as its borrowed contents.
  static bool CanBorrow(const StridedArray& array);

  Device& device() const { return device_; }
  const Shape& shape() const { return shape_; }
  const Completion& ready() const { return ready_; }

  // Fails if the buffer was deleted or donated.
  absl::StatusOr<std::shared_ptr<const Contents>> Hold() const;
  // The memory goes when those who hold it let go.
  void Delete();
  bool IsDeleted() const;
  // Deletes the buffer if the caller's is the only hold on it, and says whether it did.
  bool Surrender();

  absl::StatusOr<std::unique_ptr<Buffer>> CopyTo(Device& device) const;
  // Copies the value out with its dimensions in the given order. `destination` must last until that is done.
  absl::StatusOr<Completion> Read(void* destination, DimensionSpan major_to_minor) const;
  absl::StatusOr<Literal> ToLiteral() const;  // Waits.

 private:
  Device& device_;
  const Shape shape_;
  const Completion ready_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace kiln::client
