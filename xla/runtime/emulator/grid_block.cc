#include "xla/runtime/emulator/grid_block.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/emulator/fiber.h"
#include "xla/runtime/emulator/grid_matrices.h"

namespace kiln {
namespace {

constexpr int kMaxWarpSize = 64;

// Who touched a byte of shared memory last, and between which barriers.
struct SharedByte {
  static constexpr int16_t kSeveral = -1;
  uint32_t write_phase = 0, read_phase = 0;
  int16_t writer = 0, reader = 0;
};

// Keeps its memory from one block to the next.
class Block {
 public:
  absl::Status Run(const BlockLaunch& launch, int32_t number, uint64_t seed) {
    launch_ = &launch;
    seed_ = seed;
    error_ = absl::OkStatus();
    shared_.assign(CeilDivide(launch.shared_bytes, sizeof(Line)), Line());
    if (std::ssize(history_) < launch.shared_bytes) history_.resize(launch.shared_bytes);
    NextPhase();
    const EmulatedThread first{
        number,           0,         shared_memory(), Barrier,    MeetWarp, NoteSharedAccess,
        MultiplyMatrices, StartCopy, AwaitCopies,     ReportFault};
    if (launch.description->threads_meet) {
      RunAsFibers(first);
    } else {
      RunInTurn(first);
    }
    return error_;
  }

 private:
  enum class State : uint8_t { kAtBarrier, kAtMeeting, kFinished };
  struct Copy {
    char* destination;
    int64_t size;
    std::array<char, 16> data;
  };
  struct Thread : EmulatedThread {
    Block* owner;
    State state;
    Fiber fiber;
  };
  struct alignas(64) Line {
    Line() { std::memset(bytes, 0xff, sizeof bytes); }  // NaN in every float type.
    char bytes[64];
  };

  char* shared_memory() { return reinterpret_cast<char*>(shared_.data()); }

  void RunInTurn(const EmulatedThread& first) {
    Thread thread{first, this};
    const ShuffledOrder order(launch_->threads, seed_);
    for (int i = 0; i < launch_->threads && error_.ok(); ++i) {
      thread.thread = static_cast<int32_t>(order[i]);
      launch_->function(launch_->arguments, &thread);
    }
  }

  void RunAsFibers(const EmulatedThread& first) {
    if (!stacks_.Reserve(launch_->threads)) {
      error_ = absl::ResourceExhaustedError("out of memory for the stacks of its threads");
      return;
    }
    threads_.resize(launch_->threads);
    copies_.resize(launch_->threads);
    for (int i = 0; i < launch_->threads; ++i) {
      threads_[i] = {first, this, State::kAtBarrier, Fiber(stacks_.TopOf(i), RunThread, &threads_[i])};
      threads_[i].thread = i;
      copies_[i].clear();
    }
    const int64_t warps = CeilDivide(launch_->threads, launch_->description->warp_size);
    do {
      const ShuffledOrder order(warps, seed_++);
      for (int64_t i = 0; i < warps && error_.ok(); ++i) RunWarp(order[i]);
      RequireSameState(0, launch_->threads);
      NextPhase();
    } while (error_.ok() && threads_[0].state != State::kFinished);
  }

  // Up to its next barrier.
  void RunWarp(int64_t warp) {
    const int64_t size = launch_->description->warp_size, first = warp * size;
    const int64_t count = std::min(size, launch_->threads - first);
    const ShuffledOrder order(count, seed_++);
    std::array<Thread*, kMaxWarpSize> lanes;
    for (int64_t i = 0; i < count; ++i) lanes[i] = &threads_[first + order[i]];
    do {
      meeting_ ^= 1;
      for (int64_t i = 0; i < count && error_.ok(); ++i) lanes[i]->fiber.Resume();
      RequireSameState(first, count);
    } while (error_.ok() && lanes[0]->state == State::kAtMeeting);
  }

  void RequireSameState(int64_t first, int64_t count) {
    constexpr const char* kDoing[] = {"waits at a barrier", "waits for its warp", "has finished"};
    for (int64_t i = first + 1; i < first + count && error_.ok(); ++i) {
      if (threads_[i].state == threads_[first].state) continue;
      Fail("thread ", first, " ", kDoing[static_cast<int>(threads_[first].state)], ", but thread ", i, " ",
           kDoing[static_cast<int>(threads_[i].state)]);
    }
  }

  void NextPhase() {
    if (++phase_ != 0) return;
    std::ranges::fill(history_, SharedByte());
    phase_ = 1;
  }

  template <typename... Pieces>
  [[gnu::cold]] void Fail(const Pieces&... pieces) {
    error_.Update(absl::InternalError(absl::StrCat(pieces...)));
  }

  KILN_MAY_SUSPEND static void Pause(Thread& thread, State state) {
    thread.state = state;
    thread.fiber.Suspend();
  }

  KILN_MAY_SUSPEND static void RunThread(void* argument) {
    Thread& thread = *static_cast<Thread*>(argument);
    thread.owner->launch_->function(thread.owner->launch_->arguments, &thread);
    Pause(thread, State::kFinished);
  }

  KILN_MAY_SUSPEND static void Barrier(EmulatedThread* thread) {
    Pause(*static_cast<Thread*>(thread), State::kAtBarrier);
  }

  KILN_MAY_SUSPEND static const char* MeetWarp(EmulatedThread* caller, const void* data, int64_t size) {
    Thread& thread = *static_cast<Thread*>(caller);
    Block& block = *thread.owner;
    char* const table = block.meetings_[block.meeting_];
    std::memcpy(table + (thread.thread & (block.launch_->description->warp_size - 1)) * kEmulatedLaneBytes,
                data, size);
    Pause(thread, State::kAtMeeting);
    return table;
  }

  KILN_MAY_SUSPEND static void MultiplyMatrices(EmulatedThread* caller, const float* factors, int64_t depth,
                                                float* sums) {
    const int64_t warp_size = static_cast<Thread*>(caller)->owner->launch_->description->warp_size;
    const auto* const table = reinterpret_cast<const float*>(MeetWarp(caller, factors, kEmulatedLaneBytes));
    const auto lane = static_cast<int>(caller->thread & (warp_size - 1));
    (warp_size == 32 ? MultiplyAsNvidia : MultiplyAsAmd)(table, lane, static_cast<int>(depth), sums);
  }

  static void StartCopy(EmulatedThread* caller, char* destination, const void* data, int64_t size) {
    Copy& copy = static_cast<Thread*>(caller)->owner->copies_[caller->thread].emplace_back(destination, size);
    std::memcpy(copy.data.data(), data, size);
  }

  static void AwaitCopies(EmulatedThread* caller) {
    std::vector<Copy>& copies = static_cast<Thread*>(caller)->owner->copies_[caller->thread];
    for (const Copy& copy : copies) {
      NoteSharedAccess(caller, copy.destination, copy.size, /*is_write=*/1);
      std::memcpy(copy.destination, copy.data.data(), copy.size);
    }
    copies.clear();
  }

  static void NoteSharedAccess(EmulatedThread* caller, const char* address, int64_t size, int64_t is_write) {
    Block& block = *static_cast<Thread*>(caller)->owner;
    const auto thread = static_cast<int16_t>(caller->thread);
    const int64_t offset = address - block.shared_memory();
    if (offset + size > block.launch_->shared_bytes) {
      return block.Fail("thread ", thread, " is past the ", block.launch_->shared_bytes,
                        " bytes of shared memory");
    }
    for (SharedByte& byte : absl::MakeSpan(&block.history_[offset], size)) {
      const bool was_written = byte.write_phase == block.phase_ && byte.writer != thread;
      const bool was_read = byte.read_phase == block.phase_ && byte.reader != thread;
      if (was_written || (was_read && is_write)) {
        return block.Fail("a barrier is missing: thread ", thread, is_write ? " writes" : " reads", " byte ",
                          offset, " of shared memory, which another thread has ",
                          was_written ? "written" : "read");
      }
      if (is_write) {
        byte.write_phase = block.phase_;
        byte.writer = thread;
      } else {
        byte.read_phase = block.phase_;
        byte.reader = was_read ? SharedByte::kSeveral : thread;
      }
    }
  }

  static void ReportFault(EmulatedThread* caller, int64_t argument, int64_t offset, int64_t size,
                          int64_t array_size) {
    const bool is_inside = offset >= 0 && offset <= array_size - size;
    static_cast<Thread*>(caller)->owner->Fail(
        "thread ", caller->thread, " makes ", is_inside ? "a misaligned" : "an out-of-bounds", " access of ",
        size, " bytes at offset ", offset, " of ",
        argument < 0 ? "a shared array" : absl::StrCat("argument ", argument), ", which has ", array_size);
  }

  const BlockLaunch* launch_ = nullptr;
  uint64_t seed_ = 0;
  absl::Status error_;
  std::vector<Thread> threads_;
  std::vector<std::vector<Copy>> copies_;  // By thread.
  FiberStacks stacks_;
  std::vector<Line> shared_;
  std::vector<SharedByte> history_;
  uint32_t phase_ = 0;
  // Some lanes still read one meeting's table while others fill in the next.
  alignas(64) char meetings_[2][kMaxWarpSize * kEmulatedLaneBytes] = {};
  int meeting_ = 0;
};

}  // namespace

ShuffledOrder::ShuffledOrder(int64_t count, uint64_t seed) : count_(count) {
  const uint64_t mixed = (seed + 1) * 0x9e3779b97f4a7c15;
  first_ = static_cast<int64_t>(mixed >> 33) % count;
  step_ = static_cast<int64_t>(mixed >> 12 & INT32_MAX) % count;
  while (std::gcd(step_, count) != 1) ++step_;
}

absl::Status RunBlock(const BlockLaunch& launch, int32_t block, uint64_t seed) {
  thread_local const auto state = std::make_unique<Block>();
  return state->Run(launch, block, seed);
}

}  // namespace kiln
