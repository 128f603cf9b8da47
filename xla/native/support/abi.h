// The contract between a program's generated entry code and the rest of its native output. Every symbol but
// the model's own becomes local when the two are merged, so that each model in a process has its own state.
#pragma once

#include <cstddef>
#include <cstdint>

#include "xla/runtime/kernel_abi.h"

namespace kiln::native {

// What a call returns. The generated header names them.
enum Status : int { kOk, kUnsupportedProcessor, kOutOfMemory };

struct Model {
  int64_t arena_size;
  bool keeps_subnormals;
  bool uses_threads;
  char cpu_features[494];  // Each ends with a zero, and an empty one ends the list.
};

struct FftCall {
  static constexpr int kMostDimensions = 32;
  int64_t rank, dimensions[kMostDimensions], axis_count, axes[kMostDimensions];
  int64_t is_real, is_double, inverse, threaded;
  const void* transform;  // Set by kiln_prepare_fft.
};

struct SortCall {
  static constexpr int kMostOperands = 128;
  int64_t rows, length, operand_count;
  uint8_t element_sizes[kMostOperands];
};

struct TopKCall {
  int64_t is_unsigned, is_float, element_size, rows, length, k, largest;
};

extern "C" {

// Generated.
extern const Model kiln_model;
void kiln_prepare();                                 // Runs once, before the first call.
bool kiln_entry(void* const* buffers, char* arena);  // False if memory ran out, as for the routines below.

// What the generated header declares, under the model's name. `buffers` holds parameters, then results.
int kiln_run_buffers(void* const* buffers, void* workspace);
size_t kiln_workspace_size();
void* kiln_create_workspace();

// For kiln_prepare. Each says how much Scratch one step can take, on the calling thread and on each other.
void kiln_reserve(int64_t caller_bytes, int64_t worker_bytes);
void kiln_reserve_with_product(int64_t caller_bytes, int64_t worker_bytes);
void kiln_prepare_fft(FftCall* call);

// For kiln_entry, which also calls the routines of BuiltinCalls.
bool kiln_run_tasks(KernelFunction function, void* const* buffers, int64_t count, int64_t scratch_size,
                    int64_t threaded);
void kiln_copy(const void* from, void* to, int64_t size);
// After a loop that swapped buffers, moves the contents of each of its results from `places` to `homes`.
void kiln_bring_home(int64_t count, void** places, void* const* homes, const int64_t* sizes);
bool kiln_fft(const FftCall* call, void* const* buffers);
bool kiln_sort(const SortCall* call, void* const* buffers);
bool kiln_top_k(const TopKCall* call, void* const* buffers);

}  // extern "C"
}  // namespace kiln::native
