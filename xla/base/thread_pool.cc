// There is no queue. Each worker has a mailbox, and a caller offers shares of its loop to the workers that
// are idle. It then works through all the shares itself, and takes back the offers that nobody has accepted.
// Nested and concurrent loops therefore need no special case, and a slow worker delays nobody by starting
// late.
#include "xla/base/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "xla/base/float_control.h"
#include "xla/base/processor_count.h"

namespace kiln {
namespace {

constexpr int kMaxThreads = 256;
constexpr int kCacheLine = 64;
// Waking a sleeper costs tens of microseconds, so both sides spin through gaps of about that order.
constexpr std::chrono::microseconds kWorkerPatience{100};
constexpr std::chrono::microseconds kCallerPatience{300};
constexpr std::chrono::milliseconds kTimeBetweenMoves{10};

using Task = absl::FunctionRef<void(int64_t)>;

// A hand-over is mostly cache lines moving between cores, so it helps to have them move at the same time.
#ifdef __aarch64__
void PrefetchForWriting(const void* address) { __builtin_prefetch(address, /*rw=*/1); }
void Pause() { asm volatile("isb"); }  // Most cores ignore `yield`.
#else
void PrefetchForWriting(const void* address) { asm("prefetchw (%0)" : : "r"(address)); }
void Pause() { _mm_pause(); }
#endif

// A run of tasks. Its owner takes them from the front, and the other threads from the back.
struct alignas(kCacheLine) Share {
  bool Claim() {
    return unclaimed.load(std::memory_order_relaxed) > 0 &&
           unclaimed.fetch_sub(1, std::memory_order_relaxed) > 0;
  }

  // Runs this share, and then whatever is left of the others.
  void Work() {
    for (int64_t next = begin; Claim(); ++next) task(next);
    Share* const first = this - position;
    for (int step = 1; step < share_count; ++step) {
      Share& victim = first[(position + step) % share_count];
      if (&victim == first && is_one_task_each) continue;  // The caller has taken it; looking is slow.
      while (victim.Claim()) task(victim.end.fetch_sub(1, std::memory_order_relaxed) - 1);
    }
  }

  int64_t begin;
  std::atomic<int64_t> end;
  std::atomic<int64_t> unclaimed;
  // Every share repeats what follows, so that a worker needs to fetch only one cache line.
  Task task;
  int position;
  int share_count;
  FloatControl float_control;
  bool is_one_task_each;
};
static_assert(sizeof(Share) == kCacheLine);

// A mailbox holds one of the first two values, or the address of a share plus the last two as flags.
using Message = uintptr_t;
constexpr Message kSpinning = 0;
constexpr Message kAsleep = 1;
constexpr Message kAccepted = 2;
constexpr Message kAwaited = 4;  // The caller sleeps until the worker is done.

// Returns false if patience runs out first, or if `should_stop`, which is asked only now and then.
bool SpinUntil(auto condition, std::chrono::microseconds patience, auto should_stop) {
  const auto poll = [&] {
    for (int i = 0; i < 64; ++i, Pause()) {
      if (condition()) return true;
    }
    return false;
  };
  if (poll()) return true;
  for (const auto deadline = std::chrono::steady_clock::now() + patience;
       std::chrono::steady_clock::now() < deadline && !should_stop();) {
    if (poll()) return true;
  }
  return false;
}

// One futex for many sleepers, so that one system call wakes any set of them. Each listens on one of 32
// channels; those that share a channel merely wake in vain.
class Alarm {
 public:
  void SleepWhile(const std::atomic<Message>& mailbox, Message message, uint32_t channel) {
    for (uint32_t seen = rings_; mailbox == message; seen = rings_) {
      syscall(SYS_futex, &rings_, FUTEX_WAIT_BITSET_PRIVATE, seen, nullptr, nullptr, channel);
    }
  }

  void Ring(uint32_t channels) {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, channels);
  }

 private:
  std::atomic<uint32_t> rings_ = 0;
};

constinit Alarm work_offered, work_done;

class alignas(kCacheLine) Worker {
 public:
  // A worker whose thread fails to start is harmless: it never accepts an offer.
  void Start() {
    const auto serve = [](void* self) -> void* { static_cast<Worker*>(self)->Serve(); };
    if (pthread_t thread; pthread_create(&thread, nullptr, serve, this) == 0) pthread_detach(thread);
  }

  // Returns false if the worker is busy. If it is asleep, adds its channel to `sleepers`.
  bool Offer(Share& share, int processor, uint32_t& sleepers) {
    caller_processor_.store(processor, std::memory_order_relaxed);
    for (Message idle = kSpinning; idle == kSpinning || idle == kAsleep;) {
      if (mailbox_.compare_exchange_strong(idle, reinterpret_cast<Message>(&share))) {
        if (idle == kAsleep) sleepers |= channel();
        return true;
      }
    }
    return false;
  }

  // Takes the offer back, or waits until the worker is done with the loop.
  void Dismiss(Share& share) {
    Message offer = reinterpret_cast<Message>(&share);
    Message accepted = offer | kAccepted;
    if (mailbox_ == offer && mailbox_.compare_exchange_strong(offer, kSpinning)) return;
    if (SpinUntil([&] { return mailbox_ != accepted; }, kCallerPatience, [] { return false; })) return;
    if (mailbox_.compare_exchange_strong(accepted, accepted | kAwaited)) {
      work_done.SleepWhile(mailbox_, accepted | kAwaited, channel());
    }
  }

 private:
  // Workers are neighbours in an array, so their addresses deal the channels out in turn.
  uint32_t channel() const { return uint32_t{1} << reinterpret_cast<uintptr_t>(this) / kCacheLine % 32; }

  // Unless a processor is idle, Linux goes on waking a worker where its caller runs, and the two then take
  // turns for good. The move is tried only now and then, since it may be that all processors are ours.
  bool MoveElsewhere() {
    const auto now = std::chrono::steady_clock::now();
    cpu_set_t allowed;
    if (now < next_move_ || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
    next_move_ = now + kTimeBetweenMoves;
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    return sched_setaffinity(0, sizeof others, &others) == 0 &&
           sched_setaffinity(0, sizeof allowed, &allowed) == 0;
  }

  [[noreturn]] void Serve() {
    pthread_setname_np(pthread_self(), "kiln worker");
    while (true) {
      Message message;
      const auto has_mail = [&] { return (message = mailbox_) != kSpinning; };
      // On a crowded machine the two may share a processor, and spinning would only hold the caller up.
      const auto is_in_the_way = [&] {
        return sched_getcpu() == caller_processor_.load(std::memory_order_relaxed);
      };
      if (!SpinUntil(has_mail, kWorkerPatience, is_in_the_way)) {
        if (is_in_the_way() && MoveElsewhere()) continue;
        if (mailbox_.compare_exchange_strong(message, kAsleep)) {
          work_offered.SleepWhile(mailbox_, kAsleep, channel());
        }
        continue;
      }
      PrefetchForWriting(reinterpret_cast<void*>(message));
      if (mailbox_.compare_exchange_strong(message, message | kAccepted)) {
        Share& share = *reinterpret_cast<Share*>(message);
        SetFloatControl(share.float_control);
        share.Work();
        if (mailbox_.exchange(kSpinning) & kAwaited) work_done.Ring(channel());
      }
    }
  }

  std::atomic<Message> mailbox_ = kSpinning;
  std::atomic<int> caller_processor_ = -1;
  std::chrono::steady_clock::time_point next_move_;
};

// Started on first use and never destroyed, so that exit has nothing to wait for. A forked child has none of
// its parent's threads, and starts its own.
std::atomic<Worker*> started_workers = nullptr;

Worker* Workers() {
  Worker* workers = started_workers.load(std::memory_order_acquire);
  if (workers != nullptr) return workers;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { started_workers = nullptr; });
  auto fresh = std::make_unique<Worker[]>(ThreadCount() - 1);
  if (!started_workers.compare_exchange_strong(workers, fresh.get())) return workers;
  for (int i = 0; i < ThreadCount() - 1; ++i) fresh[i].Start();
  return fresh.release();
}

}  // namespace

int ThreadCount() {
  static const int count = [] {
    const char* const setting = std::getenv("KILN_NUM_THREADS");
    int wanted = 0;
    if (setting != nullptr) std::from_chars(setting, setting + std::strlen(setting), wanted);
    if (wanted < 1) wanted = AvailableProcessors();
    return std::min(wanted, kMaxThreads);
  }();
  return count;
}

void ParallelFor(int64_t count, Task task) {
  const int thread_count = ThreadCount();
  if (count <= 1 || thread_count == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }

  const int share_count = static_cast<int>(std::min<int64_t>(count, thread_count));
  Worker* const workers = Workers();
  PrefetchForWriting(workers);
  const int processor = sched_getcpu();
  const FloatControl float_control = CurrentFloatControl();
  alignas(Share) std::byte storage[kMaxThreads * sizeof(Share)];
  Share* const shares = reinterpret_cast<Share*>(storage);
  const int64_t least = count / share_count, longer_shares = count % share_count;
  for (int i = 0; i < share_count; ++i) {
    const int64_t begin = i * least + std::min<int64_t>(i, longer_shares);
    const int64_t size = least + (i < longer_shares ? 1 : 0);
    new (shares + i)
        Share{begin, begin + size, size, task, i, share_count, float_control, count == share_count};
  }

  Worker* owners[kMaxThreads];  // Share 0 is the caller's.
  int owned = 1;
  uint32_t sleepers = 0;
  for (int i = 0; i < thread_count - 1 && owned < share_count; ++i) {
    if (workers[i].Offer(shares[owned], processor, sleepers)) owners[owned++] = workers + i;
  }
  if (sleepers != 0) work_offered.Ring(sleepers);
  shares[0].Work();
  for (int i = 1; i < owned; ++i) owners[i]->Dismiss(shares[i]);
}

}  // namespace kiln
