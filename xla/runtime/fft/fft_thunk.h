#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<Thunk>> MakeFftThunk(const proto::FftThunk& fft);

}  // namespace kiln
