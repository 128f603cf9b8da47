#include "xla/backends/custom/product_tiles.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "xla/base/arithmetic.h"

namespace kiln {
namespace {

constexpr int64_t kLeastMultiplications = int64_t{1} << 22;  // Tens of microseconds.
constexpr int64_t kGranule = 16;

int64_t Multiplications(const StageProfile* profile) {
  return profile->stage->kind == Stage::Kind::kProduct ? profile->stage->Iterations() : 0;
}

// Each loop's extent, and its strides in the two operands.
std::string TextOf(const StageProfile& product) {
  const Stage& stage = *product.stage;
  std::string text(Name(OperandsOf(stage).lhs->type));
  for (int loop = 0; loop < stage.loop_count(); ++loop) {
    absl::StrAppend(&text, " ", stage.loops[loop].extent);
    for (const Access& access : product.accesses) {
      if (access.load != nullptr) absl::StrAppend(&text, ":", access.position->Stride(loop));
    }
  }
  return text;
}

Tunable SizesNear(std::string name, int64_t size, int64_t extent) {
  Tunable tunable{std::move(name), size, {size}};
  for (const int64_t other : {size / 2, 2 * size, 4 * size}) {
    const int64_t rounded =
        std::clamp<int64_t>(size < kGranule ? other : RoundUp(other, kGranule), 2, extent);
    if (!Contains(tunable.candidates, rounded)) tunable.candidates.push_back(rounded);
  }
  return tunable;
}

}  // namespace

void TuneProductTiles(absl::Span<const StageProfile* const> stages, absl::Span<const TileAxis> axes,
                      int threads, TunedChoices& choices, Dimensions& sizes) {
  const auto largest = std::ranges::max_element(stages, {}, Multiplications);
  if (Multiplications(*largest) < kLeastMultiplications) return;
  const Stage& product = *(*largest)->stage;
  // Where several loops make up the rows, as in a convolution, the one that the model cuts last.
  std::map<std::string, size_t> tuned_axes;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const int loop = axes[axis].loops[largest - stages.begin()];
    if (loop == product.MinorLoop()) {
      tuned_axes["columns"] = axis;
    } else if (product.loops[loop].kind == Loop::Kind::kParallel &&
               !(OperandsOf(product).rhs->variables & Only(loop)) &&
               (!tuned_axes.contains("rows") || sizes[axis] < axes[axis].extent)) {
      tuned_axes["rows"] = axis;
    }
  }
  if (tuned_axes.empty()) return;

  TuningProblem problem{{.kernel = "product_tiles",
                         .problem = absl::StrCat(TextOf(**largest), " stages=", stages.size(),
                                                 " tile=", absl::StrJoin(sizes, "x"), " threads=", threads)}};
  for (const auto& [name, axis] : tuned_axes) {
    problem.tunables.push_back(SizesNear(name, sizes[axis], axes[axis].extent));
  }
  for (const auto& [name, size] : choices.Choose(std::move(problem))) sizes[tuned_axes[name]] = size;
}

}  // namespace kiln
