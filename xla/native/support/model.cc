// The functions that a model exports, and its memory. A workspace holds the arena and then the calling
// thread's region. The regions of workers, who serve every caller, are set aside once.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "xla/base/arithmetic.h"
#include "xla/base/float_control.h"
#include "xla/base/thread_pool.h"
#include "xla/native/support/abi.h"
#include "xla/native/support/region.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/scratch.h"

// The routines are linked with --wrap for these, so that Eigen's matrices too lie in the regions.
// realloc is wrapped too but left undefined, so that a use of it fails to link.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void __real_free(void* block);
void* __wrap_malloc(size_t size);
void* __wrap_calloc(size_t count, size_t size);
void __wrap_free(void* block);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace kiln {
namespace native {
namespace {

constexpr int64_t kHugePageSize = 2 << 20;

int64_t caller_region_size = 0, worker_region_size = 0;
std::atomic<char*> worker_regions = nullptr;
std::atomic<int> claimed_regions = 0;
constinit thread_local Region region;

// Huge pages spare the TLB, and spread a block evenly over the second-level cache.
char* AllocateLasting(int64_t size) {
  const int64_t alignment = size > kHugePageSize / 8 ? kHugePageSize : kBufferAlignment;
  size = RoundUp(std::max<int64_t>(size, 1), alignment);
  void* const block = std::aligned_alloc(alignment, size);
  if (block != nullptr && alignment == kHugePageSize) madvise(block, size, MADV_HUGEPAGE);
  return static_cast<char*>(block);
}

Status Prepare() {
  for (const char* feature = kiln_model.cpu_features; *feature != '\0'; feature += std::strlen(feature) + 1) {
    if (!HostHasCpuFeature(feature)) return kUnsupportedProcessor;
  }
  kiln_prepare();
  if (!kiln_model.uses_threads) return kOk;
  ParallelFor(ThreadCount(), [](int64_t) {});
  if (worker_region_size > 0) worker_regions = AllocateLasting((ThreadCount() - 1) * worker_region_size);
  pthread_atfork(nullptr, nullptr, [] { claimed_regions = 0; });  // A child has workers of its own.
  return kOk;
}

Status PrepareOnce() {
  static const Status status = Prepare();
  return status;
}

int64_t ArenaSize() { return RoundUp(kiln_model.arena_size, kBufferAlignment); }

int64_t WorkspaceSize() {
  const int64_t size = ArenaSize() + caller_region_size;
  return size == 0 ? 0 : size + kBufferAlignment;
}

Status Run(void* const* buffers, char* workspace) {
  workspace += FloorModulo(-reinterpret_cast<intptr_t>(workspace), kBufferAlignment);
  const ScopedFloatControl float_control(kiln_model.keeps_subnormals ? FloatControl::kProgramWithSubnormals
                                                                     : FloatControl::kProgram);
  if (caller_region_size == 0) return kiln_entry(buffers, workspace) ? kOk : kOutOfMemory;
  region = Region(workspace + ArenaSize(), caller_region_size);
  const bool had_memory = kiln_entry(buffers, workspace);
  region = Region();
  return had_memory ? kOk : kOutOfMemory;
}

// The heap is for what preparing needs, and for a routine that exceeds what was reserved for it.
void* Allocate(int64_t size) {
  if (char* const regions = worker_regions; !region.is_set() && regions != nullptr) {
    region = Region(regions + claimed_regions++ * worker_region_size, worker_region_size);
  }
  if (void* const block = region.Allocate(size)) return block;
  return std::aligned_alloc(kBufferAlignment, RoundUp(std::max<int64_t>(size, 1), kBufferAlignment));
}

void Free(void* block) { region.Holds(block) ? Region::Free(block) : __real_free(block); }

}  // namespace

void kiln_reserve(int64_t caller_bytes, int64_t worker_bytes) {
  const auto with_overhead = [](int64_t bytes) {
    return RoundUp(bytes, kBufferAlignment) + Region::kOverhead;
  };
  caller_region_size = std::max(caller_region_size, with_overhead(caller_bytes));
  worker_region_size = std::max(worker_region_size, with_overhead(worker_bytes));
}

size_t kiln_workspace_size() {
  PrepareOnce();
  return WorkspaceSize();
}

void* kiln_create_workspace() { return AllocateLasting(kiln_workspace_size()); }

int kiln_run_buffers(void* const* buffers, void* workspace) {
  if (const Status status = PrepareOnce(); status != kOk) return status;
  if (workspace != nullptr || WorkspaceSize() == 0) return Run(buffers, static_cast<char*>(workspace));
  char* const own = static_cast<char*>(std::aligned_alloc(kBufferAlignment, WorkspaceSize()));
  if (own == nullptr) return kOutOfMemory;
  const Status status = Run(buffers, own);
  __real_free(own);
  return status;
}

}  // namespace native

// The thread's region does this job.
struct Scratch::Stack {
  static Stack unused;
};
Scratch::Stack Scratch::Stack::unused;

Scratch::Scratch(int64_t size) : stack_(Stack::unused), data_(native::Allocate(size)) {}

Scratch::~Scratch() {
  static_cast<void>(stack_);
  native::Free(data_);
}

}  // namespace kiln

void* __wrap_malloc(size_t size) { return kiln::native::Allocate(size); }

void* __wrap_calloc(size_t count, size_t size) {
  void* const block = kiln::native::Allocate(count * size);
  return block == nullptr ? nullptr : std::memset(block, 0, count * size);
}

void __wrap_free(void* block) { kiln::native::Free(block); }
