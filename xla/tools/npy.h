// NumPy's .npy format. A type that NumPy lacks, such as bf16, is stored as ml_dtypes stores it: as raw bytes.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/base/literal.h"

namespace kiln::tools {

// Elements that are raw bytes are taken to be of `raw_type`, if that is a type which NumPy lacks.
absl::StatusOr<Literal> ReadNpy(std::string_view bytes, ElementType raw_type);
std::string WriteNpy(const Literal& literal);

}  // namespace kiln::tools
