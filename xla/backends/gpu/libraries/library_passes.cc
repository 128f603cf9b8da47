#include "xla/backends/gpu/libraries/library_passes.h"

#include "xla/backends/gpu/libraries/catalog.h"
#include "xla/backends/gpu/libraries/convolutions.h"
#include "xla/backends/gpu/libraries/fourier.h"
#include "xla/backends/gpu/libraries/linear_algebra.h"
#include "xla/backends/gpu/libraries/products.h"
#include "xla/base/status.h"
#include "xla/passes/eliminate_common_subexpressions.h"
#include "xla/passes/eliminate_dead_code.h"
#include "xla/passes/expand_complex_products.h"
#include "xla/passes/simplify.h"

namespace kiln::gpu {

TargetPasses LibraryPasses(const Destination& destination) {
  // Each pass leaves no dead code, since the next counts uses.
  const auto pass = [&](auto rewrite) -> PassFunction {
    return [=](Module& module, const Options& options) -> absl::StatusOr<bool> {
      Catalog catalog(destination, options);
      KILN_ASSIGN_OR_RETURN(const bool changed, absl::StatusOr<bool>(rewrite(module, catalog)));
      if (changed) KILN_RETURN_IF_ERROR(EliminateDeadCode(module).status());
      return changed;
    };
  };
  return {
      .expansions =
          {
              Lowering("lower-linear-algebra", pass(LowerLinearAlgebra)),
              Lowering("expand-block-scaled-dots", pass(ExpandBlockScaledDots)),
              // The common expansions would take these apart.
              Optimization("select-complex-products", pass(SelectComplexProducts)),
              Optimization("select-transposed-convolutions", pass(SelectTransposedConvolutions)),
          },
      .selections =
          {
              Lowering("lower-ffts", pass(LowerFfts)),
              Optimization("move-fp8-scales", pass(MoveFp8ScalesAfterDots)),
              Optimization("select-products", pass(SelectProducts)),
              Optimization("select-convolutions", pass(SelectConvolutions)),
              Lowering("expand-complex-products", ExpandComplexProducts),  // Those of FFTs.
              // The transposes and reshapes around calls meet those of the program, and of each other.
              Optimization("simplify", Simplify),
              Optimization("cse", EliminateCommonSubexpressions),
              Optimization("dce", EliminateDeadCode),
          },
  };
}

}  // namespace kiln::gpu
