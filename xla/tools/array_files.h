// The arguments and results of `kiln run`. Tokens hold nothing, so they take no place in a file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/literal.h"

namespace kiln::tools {

// The arrays of the .npy and .npz files, in order. One of another width than its parameter is converted.
absl::StatusOr<std::vector<Literal>> ReadArguments(absl::Span<const std::string> paths,
                                                   absl::Span<const Shape> parameters);

// Floats are uniform in [-1, 1). Integers are below 8, so that they can serve as indices and counts.
std::vector<Literal> RandomArguments(absl::Span<const Shape> parameters, uint64_t seed);

// A .npz file of arr_0, arr_1 and so on, or a .npy file if the path ends so.
absl::Status WriteResults(const std::string& path, absl::Span<const Literal> results);

}  // namespace kiln::tools
