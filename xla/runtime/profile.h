// Where a program's time goes, thunk by thunk. KILN_PROFILE=1 turns it on.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <string>

#include "xla/runtime/artifact.pb.h"

namespace kiln {

// Prints its report to standard error when it is destroyed, or else when the process exits.
class Profile {
 public:
  struct Entry {
    void Add(int64_t duration) {
      nanoseconds += duration;
      ++calls;
    }

    std::string description;
    std::atomic<int64_t> calls = 0;
    std::atomic<int64_t> nanoseconds = 0;
  };

  static bool IsRequested();

  explicit Profile(std::string program_name);
  ~Profile();

  Entry& AddEntry(const proto::Thunk& thunk);
  std::string Report() const;  // The thunks that ran, slowest first. Empty if none did.

 private:
  const std::string program_name_;
  std::deque<Entry> entries_;
};

}  // namespace kiln
