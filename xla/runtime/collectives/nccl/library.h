// The part of NCCL that Kiln uses. AMD's RCCL has the same interface. Either is loaded at run time.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::nccl {

using Comm = struct OpaqueComm*;
struct UniqueId {
  char bytes[128];
};
// NOLINTBEGIN(performance-enum-size): these are C's enumerations.
enum class Type : int { kS8, kU8, kS32, kU32, kS64, kU64, kF16, kF32, kF64, kBF16 };
enum class Reduction : int { kSum, kProduct, kMaximum, kMinimum };
// NOLINTEND(performance-enum-size)

// Each is named without its prefix "nccl", and returns 0 or an error code.
#define KILN_NCCL_FUNCTIONS(X)                                                                       \
  X(AllGather, const void* from, void* to, size_t sent, Type, Comm, void* stream)                    \
  X(AllReduce, const void* from, void* to, size_t count, Type, Reduction, Comm, void* stream)        \
  X(CommAbort, Comm)                                                                                 \
  X(CommGetAsyncError, Comm, int* error)                                                             \
  X(CommInitRank, Comm*, int size, UniqueId, int rank)                                               \
  X(GetUniqueId, UniqueId*)                                                                          \
  X(GroupEnd)                                                                                        \
  X(GroupStart)                                                                                      \
  X(Recv, void* to, size_t count, Type, int source, Comm, void* stream)                              \
  X(ReduceScatter, const void* from, void* to, size_t received, Type, Reduction, Comm, void* stream) \
  X(Send, const void* from, size_t count, Type, int target, Comm, void* stream)

struct Library {
  // `platform` is "cuda" or "rocm".
  static const absl::StatusOr<Library>& Get(std::string_view platform);

  absl::Status ToStatus(int code) const;

  const char* (*GetErrorString)(int code);
#define KILN_DECLARE(name, ...) int (*name)(__VA_ARGS__);
  KILN_NCCL_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

}  // namespace kiln::nccl
