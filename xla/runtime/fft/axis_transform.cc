#include "xla/runtime/fft/axis_transform.h"

#include <algorithm>

#include "xla/runtime/fft/sweep.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

namespace kiln::fft {
namespace {

template <typename T>
std::variant<LinePlan<T>, LongLine<T>> ChoosePlan(LineKind kind, int64_t lines, int64_t inner) {
  const int64_t length = LongLine<T>::FoldedLength(kind);
  const bool wastes_lanes = length >= 128 && 2 * lines < kBlockLines<T>;
  // Lines that lie side by side would have to be gathered one by one, so they stay in blocks for longer.
  const bool outgrows_cache =
      inner == 1 ? length > 2048 : length > 8192 && std::min(2 * inner, lines / 2) < kBlockLines<T>;
  if (wastes_lanes || outgrows_cache) return LongLine<T>(kind);
  return LinePlan<T>(kind);
}

template <typename T>
void CopyPoints(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t points, int parts) {
  for (int64_t k = 0; k < points; ++k, from += from_stride * parts, to += to_stride * parts) {
    to[0] = from[0];
    to[parts - 1] = from[parts - 1];
  }
}

}  // namespace

template <typename T>
AxisTransform<T>::AxisTransform(LineKind kind, int64_t outer, int64_t inner)
    : kind_(kind), outer_(outer), inner_(inner), plan_(ChoosePlan<T>(kind, outer * inner, inner)) {}

template <typename T>
bool AxisTransform<T>::Run(const T* in, T* out, int64_t outer, T scale, bool is_cold, bool threaded) const {
  const int64_t lines = outer * inner_;
  if (const auto* plan = std::get_if<LinePlan<T>>(&plan_)) {
    return RunSweep<T>({*plan, in, inner_, out, inner_, scale, is_cold}, lines, threaded);
  }
  const bool within_lines = threaded && IsTooFewToShare(lines) && (lines == 1 || kind_.length >= 16384);
  return TryEachRange(lines, kind_.length * 4 * sizeof(T), threaded && !within_lines,
                      [&](int64_t line, int64_t end) {
                        while (line < end && RunLongLine(in, out, line, scale, within_lines)) ++line;
                        return line == end;
                      });
}

template <typename T>
int64_t AxisTransform<T>::MostScratch(bool of_caller) const {
  if (const auto* plan = std::get_if<LinePlan<T>>(&plan_)) return MostSweepScratch(plan->slot_count);
  const int64_t gathered = inner_ == 1 ? 0 : (input_size() + output_size()) / inner_ * sizeof(T);
  return gathered + std::get<LongLine<T>>(plan_).MostScratch(/*runs_lines=*/of_caller || outer_ * inner_ > 1);
}

template <typename T>
bool AxisTransform<T>::RunLongLine(const T* in, T* out, int64_t line, T scale, bool threaded) const {
  const LongLine<T>& plan = std::get<LongLine<T>>(plan_);
  in += line / inner_ * input_size() + line % inner_ * kind_.input_parts();
  out += line / inner_ * output_size() + line % inner_ * kind_.output_parts();
  if (inner_ == 1) return plan.Run(in, out, scale, threaded);
  const Scratch gathered(input_size() / inner_ * sizeof(T)), transformed(output_size() / inner_ * sizeof(T));
  if (gathered.data() == nullptr || transformed.data() == nullptr) return false;
  CopyPoints(in, inner_, gathered.data<T>(), 1, kind_.input_points(), kind_.input_parts());
  if (!plan.Run(gathered.data<T>(), transformed.data<T>(), scale, threaded)) return false;
  CopyPoints(transformed.data<T>(), 1, out, inner_, kind_.output_points(), kind_.output_parts());
  return true;
}

template class AxisTransform<float>;
template class AxisTransform<double>;

}  // namespace kiln::fft
