// How the dimensions of an operation's operands and results correspond, as the letters of an einsum do.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/hlo/sharding.h"

namespace kiln::spmd {

struct Factor {
  enum class Kind : uint8_t {
    kParallel,  // The operation on parts gives the parts of its results.
    kReduced,   // The results lack it. Those of the parts must be combined.
    kMoved,     // Elements move along it, so neighbouring parts exchange some.
    kWhole,     // The operation needs all of it. Shardings still propagate along it.
  };
  Kind kind = Kind::kParallel;
  int64_t size = 1;
  bool must_divide = false;  // Its parts cannot be padded.
};

using Factors = absl::InlinedVector<int, 2>;  // Of one dimension, major to minor. None if it stays whole.
using ArrayFactors = absl::InlinedVector<Factors, 4>;
using FactorAxes = absl::InlinedVector<MeshAxes, 4>;  // How each factor is divided.

struct FactorRule {
  absl::InlinedVector<Factor, 4> factors;
  std::vector<ArrayFactors> arrays;  // The operands, then the results.

  // How a sharding of one array divides the factors. It leaves out axes that fit none.
  FactorAxes Project(size_t array, const Sharding& sharding) const;
  // The way back, for one dimension. A factor counts only if those before it are divided down to one.
  MeshAxes Compose(const Factors& dimension, const FactorAxes& axes) const;
};

}  // namespace kiln::spmd
