// The simulated driver's allocations, copies and fills.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iterator>
#include <map>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/stream_executor/simulated/handles.h"

namespace kiln::driver::simulated {
namespace {

constexpr int64_t kAlignment = 256;
constexpr int kPoison = 0xff;  // A NaN in nearly every format, and -1.
constexpr int kMostPeers = 8;
// Freed memory is kept out of use for a while, so that a stale address is known for what it is.
constexpr int64_t kQuarantineBytes = 16 << 20;

struct Allocation {
  ~Allocation() { std::free(start); }

  char* start;
  int64_t size;
  MemorySpace space;
  Context* context;
  std::atomic<bool> is_freed = false;
};

class Allocations {
 public:
  static Allocations& Get() {
    static absl::NoDestructor<Allocations> allocations;
    return *allocations;
  }

  void Add(std::shared_ptr<Allocation> allocation) {
    const std::lock_guard lock(mutex_);
    by_start_.emplace(allocation->start, std::move(allocation));
  }

  // Null for memory that is not the driver's.
  std::shared_ptr<Allocation> Find(const void* address) {
    const std::lock_guard lock(mutex_);
    const auto next = by_start_.upper_bound(static_cast<const char*>(address));
    if (next == by_start_.begin()) return nullptr;
    const std::shared_ptr<Allocation>& allocation = std::prev(next)->second;
    return address < allocation->start + RoundUp(allocation->size, kAlignment) ? allocation : nullptr;
  }

  void Quarantine(const Allocation& allocation) {
    const std::lock_guard lock(mutex_);
    quarantine_.push_back(&allocation);
    quarantined_bytes_ += RoundUp(allocation.size, kAlignment);
    for (; quarantined_bytes_ > kQuarantineBytes; quarantine_.pop_front()) {
      quarantined_bytes_ -= RoundUp(quarantine_.front()->size, kAlignment);
      by_start_.erase(by_start_.find(quarantine_.front()->start));
    }
  }

 private:
  std::mutex mutex_;
  std::map<const char*, std::shared_ptr<Allocation>> by_start_;
  std::deque<const Allocation*> quarantine_;
  int64_t quarantined_bytes_ = 0;
};

absl::Status AllocateIn(MemorySpace space, void** data, size_t size) {
  KILN_RETURN_IF_ERROR(CheckNotCapturing("allocate"));
  Context& context = *CurrentContext();
  *data = nullptr;
  if (size == 0) {
    return context.rules == Context::Rules::kHip ? absl::OkStatus()
                                                 : Refuse(kInvalidValue, "No bytes were asked for");
  }
  const bool is_on_device = space == MemorySpace::kDevice;
  if (!is_on_device || size <= context.description.memory_bytes - context.allocated_bytes) {
    *data = std::aligned_alloc(kAlignment, RoundUp(size, kAlignment));
  }
  if (*data == nullptr) return Refuse(kOutOfMemory, "There is no room for ", size, " bytes");
  if (is_on_device) context.allocated_bytes += size;
  if (context.rules == Context::Rules::kEmulator) std::memset(*data, kPoison, size);
  Allocations::Get().Add(std::make_shared<Allocation>(static_cast<char*>(*data), size, space, &context));
  return absl::OkStatus();
}

absl::Status FreeIn(bool is_pinned, void* data) {
  KILN_RETURN_IF_ERROR(CheckNotCapturing("free"));
  const std::shared_ptr<Allocation> allocation = Allocations::Get().Find(data);
  if (allocation == nullptr || allocation->start != data ||
      (allocation->space == MemorySpace::kPinned) != is_pinned || allocation->is_freed.exchange(true)) {
    return Refuse(kInvalidValue, "That is not the start of a live allocation of this kind");
  }
  if (allocation->space == MemorySpace::kDevice) allocation->context->allocated_bytes -= allocation->size;
  Allocations::Get().Quarantine(*allocation);
  return absl::OkStatus();
}

// A null allocation stands for the host's own memory, about which nothing is known.
absl::Status CheckRange(const Allocation* allocation, const void* address, size_t size, Result refusal) {
  if (allocation == nullptr) return absl::OkStatus();
  if (allocation->is_freed) return Refuse(refusal, "The memory has been freed");
  const int64_t offset = static_cast<const char*>(address) - allocation->start;
  if (offset <= allocation->size && size <= allocation->size - offset) return absl::OkStatus();
  return Refuse(refusal, size, " bytes at offset ", offset, " overrun an allocation of ", allocation->size);
}

template <typename Element>
absl::Status FillWith(void* to, Element value, size_t count, Queue* queue) {
  const std::shared_ptr<Allocation> allocation = Allocations::Get().Find(to);
  if (allocation == nullptr || reinterpret_cast<uintptr_t>(to) % sizeof value != 0) {
    return Refuse(kInvalidValue, "A fill needs an aligned address in the driver's memory");
  }
  KILN_RETURN_IF_ERROR(CheckRange(allocation.get(), to, count * sizeof value, kInvalidValue));
  return Enqueue(queue, [=] {
    KILN_RETURN_IF_ERROR(CheckRange(allocation.get(), to, count * sizeof value, kIllegalAddress));
    std::fill_n(static_cast<Element*>(to), count, value);
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status Allocate(void** data, size_t size) { return AllocateIn(MemorySpace::kDevice, data, size); }
absl::Status AllocatePinned(void** data, size_t size, unsigned) {
  return AllocateIn(MemorySpace::kPinned, data, size);
}
absl::Status AllocateUnified(void** data, size_t size, unsigned flags) {
  if (flags != kUnifiedForAllStreams) {
    return Refuse(kInvalidValue, "Unified memory must be attached to something");
  }
  return AllocateIn(MemorySpace::kUnified, data, size);
}
absl::Status Free(void* data) { return FreeIn(false, data); }
absl::Status FreePinned(void* data) { return FreeIn(true, data); }

absl::Status FillBytes(void* to, uint8_t value, size_t count, Queue* queue) {
  return FillWith(to, value, count, queue);
}
absl::Status FillWords(void* to, uint32_t value, size_t count, Queue* queue) {
  return FillWith(to, value, count, queue);
}

absl::Status Copy(const void* from, void* to, size_t size, Queue* queue) {
  const std::shared_ptr<Allocation> source = Allocations::Get().Find(from),
                                    target = Allocations::Get().Find(to);
  if (from == nullptr || to == nullptr || (source == nullptr && target == nullptr)) {
    return Refuse(kInvalidValue, "A copy needs two addresses, and one of them in the driver's memory");
  }
  if (std::abs(static_cast<const char*>(from) - static_cast<char*>(to)) < size) {
    return Refuse(kInvalidValue, "The two ends of a copy overlap");
  }
  const auto check = [=](Result refusal) {
    KILN_RETURN_IF_ERROR(CheckRange(source.get(), from, size, refusal));
    return CheckRange(target.get(), to, size, refusal);
  };
  KILN_RETURN_IF_ERROR(check(kInvalidValue));
  return Enqueue(queue, [=] {
    KILN_RETURN_IF_ERROR(check(kIllegalAddress));
    std::memcpy(to, from, size);
    return absl::OkStatus();
  });
}

absl::StatusOr<std::shared_ptr<const void>> HoldMemory(const void* address, int64_t size,
                                                       const Context& context) {
  std::shared_ptr<Allocation> allocation = Allocations::Get().Find(address);
  if (allocation == nullptr) return Refuse(kIllegalAddress, "The address is in no allocation of a device");
  KILN_RETURN_IF_ERROR(CheckRange(allocation.get(), address, size, kIllegalAddress));
  const Context& owner = *allocation->context;
  if (allocation->space == MemorySpace::kDevice && &owner != &context &&
      (context.peers >> owner.description.ordinal & 1) == 0) {
    return Refuse(kIllegalAddress, "The memory is that of device ", owner.description.ordinal,
                  ", which is not a peer");
  }
  return allocation;
}

absl::Status EnablePeer(const Context& peer) {
  Context& context = *CurrentContext();
  const uint64_t bit = uint64_t{1} << peer.description.ordinal;
  if (&peer == &context) return Refuse(kInvalidDevice, "A device is not its own peer");
  if ((context.peers & bit) != 0) return Refuse(kPeerAccessAlreadyEnabled, "The device is a peer already");
  if (context.rules == Context::Rules::kCuda && std::popcount(context.peers.load()) == kMostPeers) {
    return Refuse(kTooManyPeers, "The device has ", kMostPeers, " peers already");
  }
  context.peers |= bit;
  return absl::OkStatus();
}

absl::StatusOr<int> OrdinalOf(const void* address) {
  const std::shared_ptr<Allocation> allocation = Allocations::Get().Find(address);
  if (allocation == nullptr || allocation->is_freed) {
    return Refuse(kInvalidValue, "The address is in no allocation");
  }
  return allocation->context->description.ordinal;
}

}  // namespace kiln::driver::simulated
