// The routines of kernel_abi.h, for each instruction set.
#pragma once

#include <string>

#include "absl/types/span.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln {

struct Routines {
  decltype(&kiln_product) product;
  decltype(&kiln_transpose) transpose;
};

// The fastest that the host can run, using no more than `cpu_features` unless that is empty.
const Routines& RoutinesWithin(absl::Span<const std::string> cpu_features);

}  // namespace kiln
