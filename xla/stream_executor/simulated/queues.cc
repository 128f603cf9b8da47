// The simulated driver's streams, events and captures.
#include <chrono>
#include <thread>
#include <utility>

#include "xla/base/float_control.h"
#include "xla/base/status.h"
#include "xla/stream_executor/host/host_stream.h"
#include "xla/stream_executor/simulated/handles.h"

namespace kiln::driver {
namespace {

struct Fault {
  absl::Status status;
  std::atomic<bool> is_reported = false;
};

// A point in a stream. Its fields are valid once `done` is complete.
struct Point {
  std::shared_ptr<Event> done;
  std::shared_ptr<Fault> fault;
  std::chrono::steady_clock::time_point time;
};

}  // namespace

struct Queue : simulated::Handle {
  void Execute(const simulated::Operation& operation) {
    if (context->has_faulted) return;
    SetFloatControl(FloatControl::kProgramWithSubnormals);
    if (absl::Status status = operation(); !status.ok()) Suffer(std::make_shared<Fault>(std::move(status)));
  }

  // Like a GPU's, the queue is only so long, and holds up a caller that gets further ahead.
  absl::Status Push(absl::AnyInvocable<void() &&> function) {
    constexpr int kHalfLength = 1024;
    KILN_RETURN_IF_ERROR(work->Enqueue(std::move(function)));
    if (++pushes % kHalfLength != 0) return absl::OkStatus();
    KILN_ASSIGN_OR_RETURN(std::shared_ptr<Event> event, work->Record());
    if (const std::shared_ptr<Event> earlier = halfway.exchange(std::move(event))) {
      earlier->Wait().IgnoreError();
    }
    return absl::OkStatus();
  }

  void Suffer(std::shared_ptr<Fault> new_fault) {
    if (fault == nullptr || fault->is_reported) fault = std::move(new_fault);
    if (context->rules != Context::Rules::kEmulator) context->has_faulted = true;
  }

  absl::StatusOr<std::shared_ptr<Point>> Mark() {
    auto point = std::make_shared<Point>();
    KILN_RETURN_IF_ERROR(work->Enqueue([this, point] {
      if (fault != nullptr && !fault->is_reported) point->fault = fault;
      point->time = std::chrono::steady_clock::now();
    }));
    KILN_ASSIGN_OR_RETURN(point->done, work->Record());
    return point;
  }

  std::shared_ptr<Fault> fault;  // Only the queue's own work touches it.
  std::atomic<int64_t> pushes = 0;
  std::atomic<std::shared_ptr<Event>> halfway;
  std::unique_ptr<Graph> capture;
  bool capture_is_spoiled = false;
  std::thread::id capturing_thread;  // None if the capture is relaxed.
  const std::unique_ptr<Stream> work = MakeHostStream();
};

struct Marker : simulated::Handle {
  bool is_timed = false;
  std::shared_ptr<Point> latest;
};

namespace simulated {
namespace {

constexpr int kHighestPriority = -5;

thread_local Queue* strict_capture = nullptr;

// For a call that a capture cannot record.
absl::Status CheckRuns(Queue* queue) {
  KILN_RETURN_IF_ERROR(CheckCurrent(queue));
  if (queue->capture == nullptr) return absl::OkStatus();
  queue->capture_is_spoiled = true;
  return Refuse(kCaptureUnsupported, "The stream is capturing");
}

absl::Status Await(const Point& point, bool reports_fault) {
  KILN_RETURN_IF_ERROR(point.done->Wait());
  if (point.fault == nullptr || !reports_fault) return CheckCaller();
  point.fault->is_reported = true;
  return point.fault->status;
}

absl::Status Readiness(bool is_ready) {
  return is_ready ? absl::OkStatus() : Refuse(kNotReady, "The work is not done");
}

// The default streams, of which Kiln knows only as other libraries' streams.
bool IsDefault(const Queue* queue) { return reinterpret_cast<uintptr_t>(queue) <= 2; }

}  // namespace

absl::Status CheckNotCapturing(std::string_view what) {
  if (strict_capture == nullptr) return absl::OkStatus();
  strict_capture->capture_is_spoiled = true;
  return Refuse(kCaptureUnsupported, "A thread that is capturing must not ", what);
}

absl::Status GetPriorityRange(int* lowest, int* highest) {
  *lowest = 0;
  *highest = kHighestPriority;
  return absl::OkStatus();
}

absl::Status CreateQueue(Queue** queue, unsigned flags, int) {
  if (flags > kApartFromDefaultStream) return Refuse(kInvalidValue, "A stream has no such flags");
  *queue = new Queue;
  return absl::OkStatus();
}

absl::Status DestroyQueue(Queue* queue) {
  KILN_RETURN_IF_ERROR(CheckRuns(queue));
  return Destroy(queue);
}

absl::Status QueryQueue(Queue* queue) {
  KILN_RETURN_IF_ERROR(CheckRuns(queue));
  return Readiness(queue->work->IsIdle());
}

absl::Status AwaitQueue(Queue* queue) {
  KILN_RETURN_IF_ERROR(CheckRuns(queue));
  KILN_RETURN_IF_ERROR(CheckNotCapturing("wait for a stream"));
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<Point> point, queue->Mark());
  return Await(*point, true);
}

absl::Status Enqueue(Queue* queue, Operation operation) {
  KILN_RETURN_IF_ERROR(CheckCurrent(queue));
  if (queue->capture == nullptr) {
    return queue->Push([queue, operation = std::move(operation)] { queue->Execute(operation); });
  }
  if (queue->capture_is_spoiled) return Refuse(kCaptureInvalidated, "The capture has failed");
  queue->capture->nodes.push_back(
      std::make_unique<Node>(Node::Kind::kCaptured, std::vector{std::move(operation)}));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Event>> EnqueueAfter(Queue* queue, std::shared_ptr<Event> previous,
                                                    std::vector<Operation> operations) {
  KILN_RETURN_IF_ERROR(CheckRuns(queue));
  if (previous != nullptr) KILN_RETURN_IF_ERROR(queue->work->WaitFor(std::move(previous)));
  KILN_RETURN_IF_ERROR(queue->Push([queue, operations = std::move(operations)] {
    for (const Operation& operation : operations) queue->Execute(operation);
  }));
  return queue->work->Record();
}

absl::Status EnqueueWait(Queue* queue, Marker* marker, unsigned) {
  KILN_RETURN_IF_ERROR(CheckRuns(queue));
  KILN_RETURN_IF_ERROR(CheckLive(marker));
  if (marker->latest == nullptr) return absl::OkStatus();
  return queue->work->Enqueue([queue, point = marker->latest] {
    point->done->Wait().IgnoreError();
    if (point->fault != nullptr) queue->Suffer(point->fault);
  });
}

absl::Status EnqueueHostFunction(Queue* queue, HostFunction function, void* data) {
  KILN_RETURN_IF_ERROR(CheckRuns(queue));  // Drivers do capture it, but Kiln's can run only once.
  return Enqueue(queue, [=] {
    IsInHostFunction() = true;
    function(data);
    IsInHostFunction() = false;
    return absl::OkStatus();
  });
}

absl::Status CreateMarker(Marker** marker, unsigned flags) {
  *marker = new Marker;
  (*marker)->is_timed = (flags & kWithoutTiming) == 0;
  return absl::OkStatus();
}

absl::Status DestroyMarker(Marker* marker) { return Destroy(marker); }

absl::Status RecordMarker(Marker* marker, Queue* queue) {
  KILN_RETURN_IF_ERROR(CheckCurrent(marker));
  if (IsDefault(queue)) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(CheckRuns(queue));
  KILN_ASSIGN_OR_RETURN(marker->latest, queue->Mark());
  return absl::OkStatus();
}

absl::Status QueryMarker(Marker* marker) {
  KILN_RETURN_IF_ERROR(CheckLive(marker));
  return Readiness(marker->latest == nullptr || marker->latest->done->IsComplete());
}

absl::Status AwaitMarker(Marker* marker) {
  KILN_RETURN_IF_ERROR(CheckLive(marker));
  KILN_RETURN_IF_ERROR(CheckNotCapturing("wait for an event"));
  // A profiler's wait must not use up the report of an emulated fault.
  return marker->latest == nullptr ? absl::OkStatus() : Await(*marker->latest, !marker->is_timed);
}

absl::Status GetMilliseconds(float* milliseconds, Marker* start, Marker* end) {
  for (Marker* const marker : {start, end}) {
    KILN_RETURN_IF_ERROR(CheckCurrent(marker));
    if (!marker->is_timed || marker->latest == nullptr) {
      return Refuse(kInvalidHandle, "The event has no time");
    }
    KILN_RETURN_IF_ERROR(QueryMarker(marker));
  }
  *milliseconds = std::chrono::duration<float, std::milli>(end->latest->time - start->latest->time).count();
  return absl::OkStatus();
}

absl::Status BeginCapture(Queue* queue, CaptureMode mode) {
  if (IsDefault(queue)) return Refuse(kCaptureUnsupported, "The default stream cannot capture");
  KILN_RETURN_IF_ERROR(CheckCurrent(queue));
  if (queue->capture != nullptr) return Refuse(kIllegalState, "The stream is capturing already");
  queue->capture = std::make_unique<Graph>();
  queue->capture_is_spoiled = false;
  queue->capturing_thread = mode == kCaptureRelaxed ? std::thread::id() : std::this_thread::get_id();
  if (mode != kCaptureRelaxed) strict_capture = queue;
  return absl::OkStatus();
}

absl::Status EndCapture(Queue* queue, Graph** graph) {
  KILN_RETURN_IF_ERROR(CheckCurrent(queue));
  if (queue->capture == nullptr) return Refuse(kIllegalState, "The stream is not capturing");
  if (queue->capturing_thread != std::thread::id() && queue->capturing_thread != std::this_thread::get_id()) {
    return Refuse(kCaptureWrongThread, "Another thread began the capture");
  }
  if (strict_capture == queue) strict_capture = nullptr;
  std::unique_ptr<Graph> captured = std::move(queue->capture);
  *graph = queue->capture_is_spoiled ? nullptr : captured.release();
  return *graph != nullptr ? absl::OkStatus() : Refuse(kCaptureInvalidated, "The capture has failed");
}

}  // namespace simulated
}  // namespace kiln::driver
