// The C API of cuBLASLt 12 and 13, and of hipBLASLt from ROCm 6 on, which numbers things differently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "xla/base/element_type.h"
#include "xla/stream_executor/libraries/library.h"

namespace kiln::libraries {

#define KILN_BLAS_LT_FUNCTIONS(X)                                                                            \
  X(Create, (void** handle))                                                                                 \
  X(MatrixLayoutCreate, (void** layout, int type, uint64_t rows, uint64_t columns, int64_t column_stride))   \
  X(MatrixLayoutSetAttribute, (void* layout, int attribute, const void* value, size_t size))                 \
  X(MatrixLayoutDestroy, (void* layout))                                                                     \
  X(MatmulDescCreate, (void** operation, int compute_type, int scale_type))                                  \
  X(MatmulDescSetAttribute, (void* operation, int attribute, const void* value, size_t size))                \
  X(MatmulDescDestroy, (void* operation))                                                                    \
  X(MatmulPreferenceCreate, (void** preference))                                                             \
  X(MatmulPreferenceSetAttribute, (void* preference, int attribute, const void* value, size_t size))         \
  X(MatmulPreferenceDestroy, (void* preference))                                                             \
  X(MatmulAlgoGetHeuristic, (void* handle, void* operation, void* a, void* b, void* c, void* d,              \
                             void* preference, int capacity, void* results, int* count))                     \
  X(Matmul, (void* handle, void* operation, const void* alpha, const void* a, void* a_layout, const void* b, \
             void* b_layout, const void* beta, const void* c, void* c_layout, void* d, void* d_layout,       \
             const void* algorithm, void* workspace, size_t workspace_bytes, void* stream))

// The numbers on which the vendors differ. A comment gives the type of an attribute's value.
struct BlasLtDialect {
  static constexpr int kAbsent = -1;

  int plain, transposed;
  int compute_f32, compute_tf32, compute_f64, compute_s32;

  // Attributes of a layout.
  int batch_count;   // int32_t
  int batch_stride;  // int64_t

  // Attributes of an operation.
  int transpose_a, transpose_b, epilogue, bias_type;  // int32_t
  int bias, aux, a_scale, b_scale, d_scale, amax;     // Pointers.
  int aux_column_stride, aux_batch_stride;            // int64_t
  int fast_accumulation;                              // int8_t

  // Attributes of a preference.
  int workspace_limit;  // uint64_t
  int split_sums;       // uint32_t: the ways in which a sum may be split and put together.
  int alignments[4];    // uint32_t, for A, B, C and D.

  // A heuristic's result is an algorithm of this size, and then a HeuristicTail.
  size_t algorithm_bytes;
};

inline constexpr BlasLtDialect kCublasLt = {
    .plain = 0,
    .transposed = 1,
    .compute_f32 = 68,
    .compute_tf32 = 77,
    .compute_f64 = 70,
    .compute_s32 = 72,
    .batch_count = 5,
    .batch_stride = 6,
    .transpose_a = 3,
    .transpose_b = 4,
    .epilogue = 7,
    .bias_type = 26,
    .bias = 8,
    .aux = 11,
    .a_scale = 17,
    .b_scale = 18,
    .d_scale = 20,
    .amax = 21,
    .aux_column_stride = 12,
    .aux_batch_stride = 13,
    .fast_accumulation = 25,
    .workspace_limit = 1,
    .split_sums = 3,
    .alignments = {5, 6, 7, 8},
    .algorithm_bytes = 64,
};

inline constexpr BlasLtDialect kHipblasLt = {
    .plain = 111,
    .transposed = 112,
    .compute_f32 = 2,
    .compute_tf32 = 6,
    .compute_f64 = 7,
    .compute_s32 = 9,
    .batch_count = 0,
    .batch_stride = 1,
    .transpose_a = 0,
    .transpose_b = 1,
    .epilogue = 2,
    .bias_type = 4,
    .bias = 3,
    .aux = 10,
    .a_scale = 5,
    .b_scale = 6,
    .d_scale = 8,
    .amax = 14,
    .aux_column_stride = 11,
    .aux_batch_stride = 12,
    .fast_accumulation = BlasLtDialect::kAbsent,
    .workspace_limit = 1,
    .split_sums = BlasLtDialect::kAbsent,
    .alignments = {BlasLtDialect::kAbsent, BlasLtDialect::kAbsent, BlasLtDialect::kAbsent,
                   BlasLtDialect::kAbsent},
    .algorithm_bytes = 24,
};

// The other ways round each part to the result's type.
inline constexpr uint32_t kSplitSumsInComputeType = 2;
inline constexpr int64_t kLargestBlasLtBatch = 65535;  // It is an axis of the library's grids.

struct HeuristicTail {
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

// An epilogue is kNoEpilogue, or some of the other bits.
enum EpilogueBits : int32_t { kNoEpilogue = 1, kReluBit = 2, kBiasBit = 4, kGeluBit = 32, kAuxBit = 128 };

// cudaDataType and hipDataType, which agree. Only AMD has the last two.
inline constexpr std::pair<ElementType, int> kDataTypes[] = {
    {ElementType::kF32, 0},     {ElementType::kF64, 1},           {ElementType::kF16, 2},
    {ElementType::kS8, 3},      {ElementType::kC64, 4},           {ElementType::kC128, 5},
    {ElementType::kS32, 10},    {ElementType::kBF16, 14},         {ElementType::kF8E4M3FN, 28},
    {ElementType::kF8E5M2, 29}, {ElementType::kF8E4M3FNUZ, 1000}, {ElementType::kF8E5M2FNUZ, 1001},
};

constexpr std::optional<int> DataTypeCode(ElementType type) {
  for (const auto& [known, code] : kDataTypes) {
    if (known == type) return code;
  }
  return std::nullopt;
}

struct BlasLtApi {
  using Handles = void*;  // Holds no stream, and is thread-safe.

  static absl::StatusOr<BlasLtApi> Load(Vendor vendor);
  absl::Status Open(Handles& handle) const;

  std::string_view name;
  const BlasLtDialect* dialect;
  KILN_BLAS_LT_FUNCTIONS(KILN_LIBRARY_FUNCTION)
};

}  // namespace kiln::libraries
