// Products and convolutions by oneDNN, on Kiln's own threads.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Whether oneDNN has a fast and exact routine for this on the host. Fails if it cannot be loaded.
absl::StatusOr<bool> OneDnnAccepts(const proto::OneDnnThunk& problem);

absl::StatusOr<std::unique_ptr<Thunk>> MakeOneDnnThunk(const proto::Thunk& thunk,
                                                       const proto::Program& program);

}  // namespace kiln
