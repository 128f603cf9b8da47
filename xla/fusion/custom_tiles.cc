#include "xla/fusion/custom_tiles.h"

#include <algorithm>
#include <utility>

#include "xla/base/arithmetic.h"

namespace kiln {
namespace {

// Each tile along the depth stores a whole array of partial results, so tiles are deepened to stay below
// this.
constexpr int64_t kMaxPartialResults = int64_t{1} << 24;

}  // namespace

Dimensions CustomProductTiles(const Stage& product, absl::Span<const TileAxis> axes, const Options& options) {
  const VariableSet combined = product.LoopsOfKind(Loop::Kind::kCombined);
  const VariableSet of_rhs = OperandsOf(product).rhs->variables;
  const int64_t most_partials = std::max<int64_t>(kMaxPartialResults / product.Iterations(~combined), 1);
  // Where several loops make up the rows or the depth, as in a convolution, the size goes to the last.
  int64_t rows = options.cpu_matmul_tiling_m_dim;
  bool depth_is_cut = false;
  Dimensions sizes(axes.size());
  for (size_t i = axes.size(); i-- > 0;) {
    const int loop = axes[i].loops[0];
    const int64_t extent = axes[i].extent;
    int64_t size = 1;
    if (loop == product.MinorLoop()) {
      size = std::max<int64_t>(options.cpu_matmul_tiling_n_dim, 2);  // A product stage needs its columns.
    } else if (combined & Only(loop)) {
      size = std::exchange(depth_is_cut, true)
                 ? extent
                 : std::max(options.cpu_matmul_tiling_k_dim, CeilDivide(extent, most_partials));
    } else if (!(of_rhs & Only(loop))) {
      size = std::exchange(rows, rows / extent);
    }
    sizes[i] = std::clamp<int64_t>(size, 1, extent);
  }
  return sizes;
}

}  // namespace kiln
