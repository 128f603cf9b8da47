#include "xla/runtime/fft/transform.h"

#include <algorithm>
#include <vector>

#include "xla/base/arithmetic.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/fft/axis_transform.h"
#include "xla/runtime/fft/factors.h"
#include "xla/runtime/fft/sweep.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

namespace kiln::fft {
namespace {

// Small slabs are taken together, to fill the blocks.
constexpr int64_t kSmallestSlabBytes = 128 << 10;

class EmptyTransform final : public Transform {
 public:
  bool Run(const void*, void*, bool) const override { return true; }
  int64_t MostScratch(bool) const override { return 0; }
};

// One axis after another. The first reads the input, the last writes the output, and in between the data is
// complex and stays in one place: the output, unless that is real and so too small.
template <typename T>
class AxisByAxis final : public Transform {
 public:
  explicit AxisByAxis(const Problem& problem) {
    const bool is_real = problem.is_real;
    std::vector<int64_t> order(problem.axes.begin(), problem.axes.end());
    std::sort(order.begin(), order.end() - is_real);
    if (is_real && !problem.inverse) std::reverse(order.begin(), order.end());

    std::vector<int64_t> spectrum(problem.dimensions.begin(), problem.dimensions.end());
    if (is_real) spectrum[problem.axes.back()] = spectrum[problem.axes.back()] / 2 + 1;
    double points = 1;
    for (int64_t axis : order) {
      const LineKind kind = {problem.dimensions[axis], is_real && axis == problem.axes.back(),
                             problem.inverse};
      axes_.emplace_back(kind, ProductOf(std::span(spectrum).first(axis)),
                         ProductOf(std::span(spectrum).subspan(axis + 1)));
      points *= kind.complex_length();
    }
    scale_ = problem.inverse ? 1 / points : 1;
    needs_temporary_ = is_real && problem.inverse && order.size() > 1;
    middle_size_ = 2 * ProductOf(spectrum);
  }

  bool Run(const void* in, void* out, bool threaded) const override {
    return RunStages(static_cast<const T*>(in), static_cast<T*>(out), threaded);
  }

  int64_t MostScratch(bool of_caller) const override {
    int64_t most = 0;
    for (const AxisTransform<T>& axis : axes_) most = std::max(most, axis.MostScratch(of_caller));
    const int64_t whole = needs_temporary_ ? middle_size_ * sizeof(T) : 0;
    return most + (of_caller ? whole : 0) + std::min(whole, kSmallestSlabBytes + Level2CacheSize());
  }

 private:
  // The axes begin ... end - 1, which divide the arrays into `slabs` independent parts.
  struct Stage {
    size_t begin, end;
    int64_t slabs;
  };

  // Consecutive axes are finished a slab at a time, if one stays in cache.
  Stage StageFrom(size_t begin) const {
    Stage stage = {begin, begin + 1, axes_[begin].outer()};
    for (; stage.end < axes_.size(); ++stage.end) {
      const int64_t slabs = std::min(stage.slabs, axes_[stage.end].outer());
      if (middle_size_ / slabs * sizeof(T) > Level2CacheSize() || IsTooFewToShare(slabs)) break;
      stage.slabs = slabs;
    }
    return stage;
  }

  bool RunStages(const T* in, T* out, bool threaded) const {
    const bool is_one_stage = StageFrom(0).end == axes_.size();
    const Scratch temporary(needs_temporary_ && !is_one_stage ? middle_size_ * sizeof(T) : 0);
    T* const middle = needs_temporary_ ? temporary.data<T>() : out;
    if (middle == nullptr && !is_one_stage) return false;
    for (size_t begin = 0; begin < axes_.size();) {
      const Stage stage = StageFrom(begin);
      if (!RunStage(stage, begin == 0 ? in : middle, stage.end == axes_.size() ? out : middle, threaded)) {
        return false;
      }
      begin = stage.end;
    }
    return true;
  }

  bool RunStage(Stage stage, const T* in, T* out, bool threaded) const {
    if (stage.end == stage.begin + 1) {
      return axes_[stage.begin].Run(in, out, stage.slabs, ScaleOf(stage.begin), IsCold(), threaded);
    }
    const int64_t slab_bytes = middle_size_ / stage.slabs * sizeof(T);
    const int64_t together = CeilDivide(kSmallestSlabBytes, slab_bytes);
    return TryEachRange(stage.slabs, slab_bytes, threaded, [&](int64_t first, int64_t end) {
      while (first < end && RunSlabs(stage, in, out, first, std::min(together, end - first))) {
        first += together;
      }
      return first >= end;
    });
  }

  bool RunSlabs(Stage stage, const T* in, T* out, int64_t first, int64_t count) const {
    const auto &front = axes_[stage.begin], &back = axes_[stage.end - 1];
    in += first * (front.outer() / stage.slabs) * front.input_size();
    out += first * (back.outer() / stage.slabs) * back.output_size();
    const bool ends_real = needs_temporary_ && stage.end == axes_.size();
    const Scratch temporary(ends_real ? middle_size_ / stage.slabs * count * sizeof(T) : 0);
    T* const middle = ends_real ? temporary.data<T>() : out;
    if (middle == nullptr) return false;
    for (size_t i = stage.begin; i < stage.end; ++i) {
      if (!axes_[i].Run(i == stage.begin ? in : middle, i + 1 == stage.end ? out : middle,
                        count * (axes_[i].outer() / stage.slabs), ScaleOf(i), IsCold() && i == stage.begin,
                        /*threaded=*/false)) {
        return false;
      }
    }
    return true;
  }

  bool IsCold() const { return middle_size_ * sizeof(T) >= kLeastColdBytes; }
  T ScaleOf(size_t axis) const { return axis == 0 ? scale_ : 1; }

  std::vector<AxisTransform<T>> axes_;
  T scale_;
  bool needs_temporary_;
  int64_t middle_size_;  // In numbers.
};

}  // namespace

std::unique_ptr<const Transform> Transform::For(const Problem& problem) {
  if (ProductOf(problem.dimensions) == 0) return std::make_unique<EmptyTransform>();
  if (problem.is_double) return std::make_unique<AxisByAxis<double>>(problem);
  return std::make_unique<AxisByAxis<float>>(problem);
}

}  // namespace kiln::fft
