// LAPACK's factorisations as array operations, for batches of real or complex matrices of any size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "xla/hlo/builder.h"

namespace kiln {

// The factor and `info`. The other triangle keeps the input.
Values Potrf(Builder& builder, Value operand, bool lower);
// The factors, the pivots counted from 1, and `info`.
Values Getrf(Builder& builder, Value operand);

// For reading JAX's calls to LAPACK. Options are letters; an absent one is 0.
char LapackOption(const CustomCall& call, std::string_view name);
bool IsColumnMajor(const std::vector<Dimensions>& layouts, size_t position, int64_t rank);

}  // namespace kiln
