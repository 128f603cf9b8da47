// Where a program's time goes, thunk by thunk. KILN_PROFILE=1 turns it on.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Prints its report to standard error when it is destroyed, or else when the process exits.
class Profile {
 public:
  static bool IsRequested();

  explicit Profile(std::string program_name);
  ~Profile();

  // Loops and conditionals stay as they are, since their time is that of the thunks inside them. On a
  // GPU, timed thunks stay out of graphs.
  std::unique_ptr<Thunk> Timed(std::unique_ptr<Thunk> thunk, const proto::Thunk& message);

  std::string Report() const;  // The thunks that ran, slowest first. Empty if none did.

 private:
  class TimedThunk;
  struct Entry {
    std::string description;
    std::atomic<int64_t> calls = 0;
    std::atomic<int64_t> nanoseconds = 0;
  };

  const std::string program_name_;
  std::deque<Entry> entries_;
};

}  // namespace kiln
