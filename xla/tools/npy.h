// NumPy's .npy format. A type that NumPy lacks, such as bf16, is stored as ml_dtypes stores it: as raw bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/base/literal.h"

namespace kiln::tools {

// The data starts within this many bytes. Only the fields of a structured array could need more.
inline constexpr size_t kNpyHeadBytes = 1 << 17;

// Elements that are raw bytes are taken to be of `raw_type`, if that is a type which NumPy lacks.
absl::StatusOr<Literal> ReadNpy(std::string_view bytes, ElementType raw_type);
// The shape that ReadNpy would give, from the start of a file of this size.
absl::StatusOr<Shape> ReadNpyShape(std::string_view head, uint64_t file_size, ElementType raw_type);

std::string WriteNpy(const Literal& literal);

}  // namespace kiln::tools
