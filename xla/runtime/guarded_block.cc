#include "xla/runtime/guarded_block.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "xla/base/arithmetic.h"
#include "xla/base/available_memory.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/out_of_memory.h"

namespace kiln {
namespace {

constexpr int64_t kGuardSize = 256 << 10;  // Wide, since a stray access may be a whole row away.
constexpr int64_t kMarginSize = 4096;

// The poison that belongs at `address`, and at the kMarginSize bytes from there on.
const unsigned char* PoisonFor(const char* address) {
  static constexpr auto kPoison = [] {
    std::array<unsigned char, kMarginSize + 1> bytes;
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? 0xfb : 0xff;
    return bytes;
  }();
  return &kPoison[reinterpret_cast<uintptr_t>(address) % 2];
}

std::string_view Setting() {
  static const absl::NoDestructor<std::string> setting(absl::NullSafeStringView(std::getenv("KILN_CHECKED")));
  return *setting;
}

// The fault handler may lock and allocate, since the code that faults does neither.
struct Registry {
  static Registry& Get() {
    static absl::NoDestructor<Registry> registry;
    return *registry;
  }

  Registry() {
    struct sigaction action = {};
    action.sa_sigaction = OnFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_action);
  }

  // Leaves the end of the process to the earlier handler, or to the system.
  static void OnFault(int, siginfo_t* fault, void*) {
    Get().Report("An access", fault->si_code > 0 ? static_cast<const char*>(fault->si_addr) : nullptr);
    sigaction(SIGSEGV, &Get().previous_action, nullptr);
    if (fault->si_code <= 0) raise(SIGSEGV);  // It was sent, and so will not recur by itself.
  }

  const GuardedBlock* BlockAt(const char* address) const {
    const auto next = blocks.upper_bound(address);
    if (next == blocks.begin()) return nullptr;
    const auto& [start, block] = *std::prev(next);
    return address < start + block->capacity() + 2 * kGuardSize ? block : nullptr;
  }

  void Report(std::string_view deed, const char* address) {
    const std::lock_guard lock(mutex);
    const GuardedBlock* const block = BlockAt(address);
    if (block == nullptr && suspects.empty()) return;
    std::string text = absl::StrCat("KILN_CHECKED: ", deed, " ",
                                    block != nullptr ? block->PlaceText(address) : "that failed", "\n");
    for (const std::string* suspect : suspects) absl::StrAppend(&text, "  in ", *suspect, "\n");
    std::fputs(text.c_str(), stderr);
  }

  ForkSafeMutex mutex;
  std::map<const char*, const GuardedBlock*> blocks;  // By the start of their first guard.
  std::vector<const std::string*> suspects;
  struct sigaction previous_action;
};

}  // namespace

bool IsCheckedMode() { return !Setting().empty() && Setting() != "0"; }

std::unique_ptr<GuardedBlock> GuardedBlock::Create(int64_t capacity) {
  if (capacity < 0 || !HasRoomFor(capacity)) return nullptr;
  capacity = RoundUp(capacity, getpagesize());
  void* const mapping =
      mmap(nullptr, capacity + 2 * kGuardSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  char* const begin = static_cast<char*>(mapping) + kGuardSize;
  auto block = absl::WrapUnique(new GuardedBlock(begin, begin + capacity));
  if (mprotect(begin, capacity, PROT_READ | PROT_WRITE) != 0) return nullptr;
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.blocks[begin - kGuardSize] = block.get();
  return block;
}

GuardedBlock::~GuardedBlock() {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.blocks.erase(begin_ - kGuardSize);
  munmap(begin_ - kGuardSize, capacity() + 2 * kGuardSize);
}

void* GuardedBlock::Lend(int64_t size, std::string name) {
  data_ = Setting() == "start" ? begin_ : end_ - size;
  size_ = size;
  name_ = std::move(name);
  char* const end = std::min(data_ + size + kMarginSize, end_);
  for (char* next = std::max(data_ - kMarginSize, begin_); next < end; next += kMarginSize) {
    std::memcpy(next, PoisonFor(next), std::min(kMarginSize, end - next));
  }
  return data_;
}

void GuardedBlock::MakeReadOnly() { mprotect(begin_, capacity(), PROT_READ); }

void GuardedBlock::CheckMargins() const {
  for (const absl::Span<const char> margin :
       {absl::MakeConstSpan(std::max(data_ - kMarginSize, begin_), data_),
        absl::MakeConstSpan(data_ + size_, std::min(data_ + size_ + kMarginSize, end_))}) {
    const char* const poison = reinterpret_cast<const char*>(PoisonFor(margin.data()));
    if (std::equal(margin.begin(), margin.end(), poison)) continue;
    Registry::Get().Report("A write", std::mismatch(margin.begin(), margin.end(), poison).first);
    std::abort();
  }
}

void GuardedBlock::CheckMarginsAround(const void* lent) {
  Registry& registry = Registry::Get();
  std::unique_lock lock(registry.mutex);
  const GuardedBlock* const block = registry.BlockAt(static_cast<const char*>(lent));
  lock.unlock();
  block->CheckMargins();
}

std::string GuardedBlock::PlaceText(const char* address) const {
  const int64_t offset = address - data_;
  const std::string buffer = absl::StrCat(name_, " (", BytesText(size_), ")");
  if (offset < 0) return absl::StrCat(-offset, " bytes before the start of ", buffer);
  if (offset >= size_) return absl::StrCat(offset - size_, " bytes after the end of ", buffer);
  return absl::StrCat("that writes byte ", offset, " of ", buffer, ", which is read-only");
}

ScopedSuspect::ScopedSuspect(const std::string& name) : name_(name) {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.suspects.push_back(&name_);
}

ScopedSuspect::~ScopedSuspect() {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.suspects.erase(std::ranges::find(registry.suspects, &name_));
}

}  // namespace kiln
