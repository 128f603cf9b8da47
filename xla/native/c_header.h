// The header that declares a model to C and C++.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/native/native_output.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::native {

// How every such header begins.
inline constexpr std::string_view kHeaderStart = "/* A model compiled by Kiln.";

// In lower case, with single underscores between its words. Empty if `text` has no letter or digit.
std::string IdentifierFrom(std::string_view text);

// `name` is an identifier, and stands in for the one in `output`.
absl::StatusOr<std::string> CHeader(const proto::Program& program, std::string_view name,
                                    const NativeOutput& output);

}  // namespace kiln::native
