// Where buffers live and programs run: a GPU, or the host. Several of these can share the host's memory and
// cores.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/client/completion.h"
#include "xla/client/work_queue.h"
#include "xla/stream_executor/device.h"

namespace kiln::client {

// Where a GPU's buffer is. On a CPU both are the same memory.
enum class Place : uint8_t { kDevice, kHost };

// Thread-safe, and must outlive its buffers.
class Device {
 public:
  // A GPU's. Copies have streams of their own, so that they overlap with computation.
  struct Streams {
    std::unique_ptr<Stream> compute, upload, download;
  };

  // Of a GPU's runs and copies.
  struct WorkCounts {
    int64_t started = 0, finished = 0;
  };

  static absl::StatusOr<std::unique_ptr<Device>> Create(int ordinal = 0);  // On the host.
  static absl::StatusOr<std::unique_ptr<Device>> Create(kiln::Device& processor, int ordinal);
  // On the first processor of the kind that a program's target asks for. The empty target means the host.
  static absl::StatusOr<std::unique_ptr<Device>> CreateFor(std::string_view target);
  ~Device();  // Cancels the work that is still queued or running, and waits for it.

  int ordinal() const { return ordinal_; }
  kiln::Device& processor() const { return processor_; }
  bool is_gpu() const { return streams_.compute != nullptr; }
  const Streams& streams() const { return streams_; }
  // Runs long programs. For a GPU, that means feeding them to the compute stream.
  WorkQueue& queue() { return queue_; }

  // If the memory is full, this waits for unfinished work to let go of its memory.
  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t size, Place place = Place::kDevice);

  // Counts work on a GPU's streams as unfinished until `done`.
  void Track(const Completion& done);
  // Blocks while a GPU has much unfinished work, or has any and is short of memory for another run. After
  // Ctrl-C it waits for all, since stopping a loop spoils every run that is behind it.
  void WaitForRoom(int64_t result_bytes, int64_t arena_bytes);
  WorkCounts work() const;
  // Makes the loops inside a GPU's kernels give up, until the work that has started is done.
  void StopLoops();
  void Cancel();  // That, and the work of the queue.
  // False if there is still unfinished work at the deadline.
  bool WaitUntilIdle(std::chrono::steady_clock::time_point deadline);

 private:
  Device(kiln::Device& processor, int ordinal) : processor_(processor), ordinal_(ordinal) {}

  bool WaitForAnyWork();  // False if there is none.

  kiln::Device& processor_;
  const int ordinal_;
  mutable std::mutex mutex_;
  std::condition_variable work_done_;
  int64_t started_ = 0, finished_ = 0;
  int64_t loops_stop_until_ = 0;  // A value of `finished_`, or 0 if they may run.
  uint32_t interrupts_when_idle_ = 0;
  int64_t largest_arena_ = 0;  // Of the runs since the GPU was last idle.
  Streams streams_;
  WorkQueue queue_;
};

}  // namespace kiln::client
