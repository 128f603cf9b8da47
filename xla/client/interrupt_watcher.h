// What Ctrl-C does to work that has outlasted its call.
//
// The results may be all that a user has of a long training run, so work that is about to finish is left
// alone. What seems stuck is cancelled, since it would hold up all later work.
#pragma once

#include <chrono>

namespace kiln::client {

class Device;

// jaxlib's waits look for signals every 200 ms, and must raise KeyboardInterrupt before they see an error.
inline constexpr std::chrono::milliseconds kGraceAfterInterrupt{400};

// Starts the thread that watches all queues and these GPUs, unless it is running.
void StartInterruptWatcher();
void WatchGpu(Device& gpu);
void StopWatchingGpu(Device& gpu);

}  // namespace kiln::client
