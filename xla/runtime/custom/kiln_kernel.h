/* The interface of users' own kernels, for C and C++. A kernel needs this header and no library.
 *
 * It is stable: structures only grow at their ends, and `size` says how much of one its maker knew. */
#ifndef KILN_KERNEL_H_
#define KILN_KERNEL_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Dense and row-major. */
typedef struct KilnKernelArray {
  const char* type; /* As in HLO text: "f32", "bf16", "s32", "pred". */
  const int64_t* dimensions;
  int64_t rank;
  int64_t element_count;
  void* data; /* Null except in `run`. On a GPU, in its memory. */
} KilnKernelArray;

/* One call of a kernel. It lasts until the function that was given it returns. */
typedef struct KilnKernelCall KilnKernelCall;
struct KilnKernelCall {
  size_t size;
  const KilnKernelArray* operands;
  int64_t operand_count;
  const KilnKernelArray* results;
  int64_t result_count;
  void* scratch; /* In `run`, as much as `scratch_size` asked for, aligned to 64 bytes. */
  void* stream;  /* In `run` on a GPU, the CUstream or hipStream_t to enqueue the work on. */

  /* The call's attributes, tunables included, or `fallback` for one that is absent. Asking for one as the
   * wrong kind makes the call fail. */
  int64_t (*integer)(const KilnKernelCall* call, const char* name, int64_t fallback);
  double (*number)(const KilnKernelCall* call, const char* name, double fallback);
  const char* (*text)(const KilnKernelCall* call, const char* name, const char* fallback);

  /* Runs task(context, 0) to task(context, count - 1) on Kiln's threads, and waits for them. */
  void (*parallel_for)(int64_t count, void (*task)(void* context, int64_t index), void* context);
};

/* A result that starts out as an operand, in the operand's memory where nothing else needs that. */
typedef struct KilnKernelAlias {
  int64_t result, operand;
} KilnKernelAlias;

/* An integer attribute that changes only the speed. If a call lacks it, it is the candidate that `kiln tune`
 * found fastest, or else the first. */
typedef struct KilnKernelTunable {
  const char* name;
  const int64_t* candidates;
  int64_t candidate_count;
} KilnKernelTunable;

/* The functions may be called from many threads at once, and must not throw. A `const char*` that they return
 * is null, or the message of an error, which Kiln copies at once. */
typedef struct KilnKernel {
  size_t size;          /* sizeof(KilnKernel) */
  const char* name;     /* The target of the custom call. */
  const char* platform; /* "host", "cuda", "rocm" or "emulator". */

  const char* (*check)(const KilnKernelCall* call);    /* Optional. Its error is a compile error. */
  int64_t (*scratch_size)(const KilnKernelCall* call); /* Optional. In bytes. */
  const char* (*run)(const KilnKernelCall* call);

  const KilnKernelAlias* aliases;
  int64_t alias_count;
  const KilnKernelTunable* tunables;
  int64_t tunable_count;

  /* On a GPU: `run` only enqueues work that depends on nothing but the call, so a graph can replay it. */
  int can_be_captured;
} KilnKernel;

/* A shared library of kernels defines this. It returns the kernel at `index`, or null after the last. */
__attribute__((visibility("default"))) const KilnKernel* KilnKernelAt(int64_t index);

/* For programs that link Kiln. Each returns null, or a message that lasts until the thread's next such call.
 * The structure is copied, and a library stays loaded. */
const char* KilnRegisterKernel(const KilnKernel* kernel);
const char* KilnLoadKernels(const char* path);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
