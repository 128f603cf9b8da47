#pragma once

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Where a loop only adds a product to a large carry on every trip, as the gradient of a recurrent network
// does to its weights, keeps the factors instead and multiplies them once afterwards. That replaces a pass
// over the carry per trip by one deep product. The factors may take as much memory as the loop's operands do.
absl::StatusOr<bool> SinkAccumulatedProducts(Module& module, const Options& options);

}  // namespace kiln
