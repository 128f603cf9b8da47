// A child of fork has only the thread that forked, so a mutex that another held would stay locked for ever.
#pragma once

#include <mutex>

namespace kiln {

// A mutex that fork waits for, so that the child finds it unlocked and its data consistent. It is for state
// that the whole process shares, and is never held for long. Handlers that are given to pthread_atfork after
// one has been constructed run while all are unlocked.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace kiln
