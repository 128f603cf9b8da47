// The emulator's libraries. They fill the vendors' own function tables, so the emulator runs the very code
// that calls the real ones. They refuse what those are documented to refuse, and spoil what those may spoil.
// Their arithmetic is never less precise than f32: TF32 and fast accumulation are permissions they do not
// use.
#pragma once

#include "absl/status/statusor.h"
#include "xla/stream_executor/libraries/blas_lt_api.h"
#include "xla/stream_executor/libraries/dnn_api.h"
#include "xla/stream_executor/libraries/fft_api.h"
#include "xla/stream_executor/libraries/solver_api.h"

namespace kiln::libraries {

// NVIDIA's are those of an H100, and AMD's those of an MI300. A stream is one of the emulator's.
template <typename Api>
absl::StatusOr<Api> ReferenceApi(Vendor vendor);

template <>
absl::StatusOr<BlasLtApi> ReferenceApi(Vendor vendor);
template <>
absl::StatusOr<FftApi> ReferenceApi(Vendor vendor);
template <>
absl::StatusOr<DnnApi> ReferenceApi(Vendor vendor);
template <>
absl::StatusOr<SolverApi> ReferenceApi(Vendor vendor);

}  // namespace kiln::libraries
