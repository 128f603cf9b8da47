#include "xla/runtime/emulator/grid.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "xla/base/arithmetic.h"
#include "xla/base/float_control.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/emulator/grid_block.h"

namespace kiln {
namespace {

constexpr int64_t kMaxThreads = 1024;
constexpr int64_t kThreadsPerTask = 4096;

}  // namespace

absl::Span<const int64_t> EmulatedKernel::argument_bytes() const {
  return {reinterpret_cast<const int64_t*>(description_ + 1),
          static_cast<size_t>(description_->argument_count)};
}

absl::Status EmulatedKernel::Run(int64_t blocks, int64_t threads, int64_t shared_bytes,
                                 absl::Span<void* const> arguments) const {
  KILN_REQUIRE(
      blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= kMaxThreads && shared_bytes >= 0, name_,
      " cannot run as ", blocks, " blocks of ", threads, " threads");
  KILN_REQUIRE(arguments.size() == argument_bytes().size(), name_, " takes ", argument_bytes().size(),
               " arguments, not ", arguments.size());
  const BlockLaunch launch{function_, description_, arguments.data(), static_cast<int>(threads),
                           shared_bytes};
  static std::atomic<uint64_t> launches = 0;
  const uint64_t seed = launches.fetch_add(1, std::memory_order_relaxed);
  const ShuffledOrder order(blocks, seed);
  const int64_t blocks_per_task = std::clamp<int64_t>(blocks / 16, 1, kThreadsPerTask / threads);
  std::mutex mutex;
  absl::Status first_error;
  std::atomic<bool> failed = false;
  const ScopedFloatControl float_control(FloatControl::kProgramWithSubnormals);
  ParallelFor(CeilDivide(blocks, blocks_per_task), [&](int64_t task) {
    const int64_t end = std::min(blocks, (task + 1) * blocks_per_task);
    for (int64_t i = task * blocks_per_task; i < end && !failed.load(std::memory_order_relaxed); ++i) {
      const absl::Status status = RunBlock(launch, static_cast<int32_t>(order[i]), seed + i);
      if (status.ok()) continue;
      const std::lock_guard lock(mutex);
      failed = true;
      first_error.Update(
          absl::Status(status.code(), absl::StrCat(name_, ", block ", order[i], ": ", status.message())));
    }
  });
  return first_error;
}

absl::StatusOr<std::unique_ptr<EmulatedModule>> EmulatedModule::Load(std::string_view image) {
  auto module = std::make_unique<EmulatedModule>();
  KILN_ASSIGN_OR_RETURN(module->code_, LoadedCode::Load({std::string(image)}));
  return module;
}

absl::StatusOr<EmulatedKernel> EmulatedModule::Find(std::string_view symbol) const {
  KILN_ASSIGN_OR_RETURN(void* const function, code_->Find(symbol));
  KILN_ASSIGN_OR_RETURN(const absl::Span<char> bytes,
                        code_->FindBytes(absl::StrCat(symbol, kEmulatedDescriptionSuffix)));
  const void* const start = bytes.data();
  const auto* const description = static_cast<const EmulatedDescription*>(start);
  KILN_REQUIRE(reinterpret_cast<uintptr_t>(start) % alignof(EmulatedDescription) == 0 &&
                   bytes.size() >= sizeof *description &&
                   static_cast<uint64_t>(description->argument_count) <=
                       (bytes.size() - sizeof *description) / sizeof(int64_t),
               "the description of ", symbol, " is damaged");
  EmulatedKernel kernel;
  kernel.name_ = symbol;
  kernel.function_ = reinterpret_cast<EmulatedFunction>(function);
  kernel.description_ = description;
  return kernel;
}

}  // namespace kiln
