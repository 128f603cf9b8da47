// The one interface behind which collectives are performed, on any platform.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/operation.h"
#include "xla/runtime/collectives/team_member.h"

namespace kiln::collectives {

// One device's part in a collective.
struct Participant : TeamMember {
  Stream* stream = nullptr;        // Null on the host.
  void* const* buffers = nullptr;  // Inputs, then outputs. Null unless it is here and takes part.

  bool is_here() const { return buffers != nullptr; }
  std::byte* buffer(size_t position, int64_t offset = 0) const {
    return is_here() ? static_cast<std::byte*>(buffers[position]) + offset : nullptr;
  }
};

// Bytes that go from one device to others. An address in another process is null.
struct Move {
  static constexpr int kZeros = -1;  // As the source.
  struct End {
    int device;
    std::byte* address;
  };
  End source;
  absl::InlinedVector<End, 8> targets;
  int64_t size;
};

// A collective with the buffers of all the devices of this process.
struct Call {
  const Operation& operation;
  absl::Span<const Participant> participants;   // By device number.
  absl::InlinedVector<const Group*, 8> groups;  // Those that have a member here.
  // Unless it reduces: what leaves or reaches this process, in an order on which all processes agree.
  std::vector<Move> moves;
};

// What a communicator is told of the run that it serves.
struct RunTerms {
  uint64_t fingerprint = 0;  // Of the program.
  absl::Span<const Operation* const> operations;
  absl::Duration timeout;  // For one wait on another process.
  const std::atomic<int32_t>* cancelled = nullptr;
};

// Serves all the local devices of one run, from one thread.
class Communicator {
 public:
  virtual ~Communicator() = default;

  // Begins once the participants' earlier work is done. Their buffers are in use until the matching Wait.
  virtual absl::Status Start(const Call& call) = 0;
  // Later work on the participants sees the outputs.
  virtual absl::Status Wait(int transfer) = 0;
  // Ends the run, whose own outcome is `status`, and returns the first error of any process that is known.
  // Afterwards only work on the participants' streams can still use their buffers.
  virtual absl::Status Finish(absl::Status status) = 0;
};

}  // namespace kiln::collectives
