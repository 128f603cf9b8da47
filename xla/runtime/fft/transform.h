// The transform of a whole array: what FftPlan does, in a form that native output can link.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace kiln::fft {

// A valid FftProblem.
struct Problem {
  std::span<const int64_t> dimensions, axes;
  bool is_real = false, is_double = false, inverse = false;
};

class Transform {
 public:
  static std::unique_ptr<const Transform> For(const Problem& problem);

  virtual ~Transform() = default;

  // False if memory ran out.
  [[nodiscard]] virtual bool Run(const void* in, void* out, bool threaded) const = 0;
  // The most Scratch that Run holds at once, on the thread that calls it or on any other.
  virtual int64_t MostScratch(bool of_caller) const = 0;
};

}  // namespace kiln::fft
