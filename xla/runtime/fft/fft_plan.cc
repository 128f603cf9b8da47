#include "xla/runtime/fft/fft_plan.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/fft/axis_transform.h"
#include "xla/runtime/fft/sweep.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

namespace kiln {
namespace {

// Small slabs are taken together, to fill the blocks.
constexpr int64_t kSmallestSlabBytes = 128 << 10;

class EmptyPlan final : public FftPlan {
 public:
  absl::Status Run(const void*, void*, bool) const override { return absl::OkStatus(); }
};

// One axis after another. The first reads the input, the last writes the output, and in between the data is
// complex and stays in one place: the output, unless that is real and so too small.
template <typename T>
class AxisByAxisPlan final : public FftPlan {
 public:
  explicit AxisByAxisPlan(const FftProblem& problem) {
    const bool is_real = !IsComplex(problem.signal.type);
    Dimensions order = problem.axes;
    std::sort(order.begin(), order.end() - is_real);
    if (is_real && !problem.inverse) std::reverse(order.begin(), order.end());

    const Dimensions spectrum = problem.Spectrum().dimensions;
    double points = 1;
    for (int64_t axis : order) {
      const fft::LineKind kind = {problem.signal.dimensions[axis], is_real && axis == problem.axes.back(),
                                  problem.inverse};
      axes_.emplace_back(kind, Product(DimensionSpan(spectrum).first(axis)),
                         Product(DimensionSpan(spectrum).subspan(axis + 1)));
      points *= kind.complex_length();
    }
    scale_ = problem.inverse ? 1 / points : 1;
    needs_temporary_ = is_real && problem.inverse && order.size() > 1;
    middle_size_ = 2 * Product(spectrum);
  }

  absl::Status Run(const void* in, void* out, bool threaded) const override {
    if (RunStages(static_cast<const T*>(in), static_cast<T*>(out), threaded)) return absl::OkStatus();
    return absl::ResourceExhaustedError("out of memory for the working space of an FFT");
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

  bool IsCold() const { return middle_size_ * sizeof(T) >= fft::kLeastColdBytes; }
  T ScaleOf(size_t axis) const { return axis == 0 ? scale_ : 1; }

  std::vector<fft::AxisTransform<T>> axes_;
  T scale_;
  bool needs_temporary_;
  int64_t middle_size_;  // In numbers.
};

absl::Status Validate(const FftProblem& problem) {
  const ElementType component = ComponentType(problem.signal.type);
  if (component != ElementType::kF32 && component != ElementType::kF64) {
    return InvalidArgument("an FFT's signal must be f32, f64, c64 or c128, not ", problem.signal);
  }
  Dimensions axes = problem.axes;
  std::sort(axes.begin(), axes.end());
  if (axes.empty() || axes.front() < 0 || axes.back() >= problem.signal.rank() ||
      std::adjacent_find(axes.begin(), axes.end()) != axes.end()) {
    return InvalidArgument("an FFT needs distinct axes of ", problem.signal, ", not {",
                           absl::StrJoin(problem.axes, ","), "}");
  }
  return absl::OkStatus();
}

std::shared_ptr<const FftPlan> MakePlan(const FftProblem& problem) {
  if (problem.signal.element_count() == 0) return std::make_shared<EmptyPlan>();
  if (ComponentType(problem.signal.type) == ElementType::kF32) {
    return std::make_shared<AxisByAxisPlan<float>>(problem);
  }
  return std::make_shared<AxisByAxisPlan<double>>(problem);
}

}  // namespace

Shape FftProblem::Spectrum() const {
  if (IsComplex(signal.type)) return signal;
  Shape spectrum = signal.WithType(ComplexType(signal.type));
  int64_t& points = spectrum.dimensions[axes.back()];
  if (points > 0) points = points / 2 + 1;
  return spectrum;
}

absl::StatusOr<std::shared_ptr<const FftPlan>> FftPlan::For(const FftProblem& problem) {
  KILN_RETURN_IF_ERROR(Validate(problem));
  static absl::NoDestructor<absl::Mutex> mutex;
  static absl::NoDestructor<absl::flat_hash_map<FftProblem, std::weak_ptr<const FftPlan>>> plans;
  {
    absl::MutexLock lock(*mutex);
    if (const auto found = plans->find(problem); found != plans->end()) {
      if (std::shared_ptr<const FftPlan> plan = found->second.lock()) return plan;
    }
  }
  // Unlocked, since one plan may need another.
  std::shared_ptr<const FftPlan> plan = MakePlan(problem);
  absl::MutexLock lock(*mutex);
  if (std::has_single_bit(plans->size())) {
    absl::erase_if(*plans, [](const auto& entry) { return entry.second.expired(); });
  }
  (*plans)[problem] = plan;
  return plan;
}

}  // namespace kiln
