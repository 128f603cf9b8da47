#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<Thunk>> MakeSortThunk(const proto::SortThunk& sort);
absl::StatusOr<std::unique_ptr<Thunk>> MakeTopKThunk(const proto::TopKThunk& top_k);

}  // namespace kiln
