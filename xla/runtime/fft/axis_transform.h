// The transform along the middle axis of an array [outer][point][inner].
#pragma once

#include <cstdint>
#include <variant>

#include "xla/runtime/fft/line_plan.h"
#include "xla/runtime/fft/long_line.h"

namespace kiln::fft {

template <typename T>
class AxisTransform {
 public:
  AxisTransform(LineKind kind, int64_t outer, int64_t inner);

  // Transforms the first `outer` matrices, scaled as a LinePlan is and then by `scale`. A complex transform
  // may be in place. False if memory ran out.
  [[nodiscard]] bool Run(const T* in, T* out, int64_t outer, T scale, bool is_cold, bool threaded) const;

  int64_t MostScratch(bool of_caller) const;  // As for a Transform.

  int64_t outer() const { return outer_; }
  // The numbers in one matrix.
  int64_t input_size() const { return kind_.input_points() * kind_.input_parts() * inner_; }
  int64_t output_size() const { return kind_.output_points() * kind_.output_parts() * inner_; }

 private:
  bool RunLongLine(const T* in, T* out, int64_t line, T scale, bool threaded) const;

  LineKind kind_;
  int64_t outer_, inner_;
  std::variant<LinePlan<T>, LongLine<T>> plan_;
};

}  // namespace kiln::fft
