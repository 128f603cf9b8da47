// Measures the errors of math functions against the C library's long double ones.
#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "xla/codegen/testing/element_kernel.h"

namespace kiln {

using LongComplex = std::complex<long double>;

struct MathFunction {
  Opcode opcode;
  int arity;
  LongComplex (*reference)(LongComplex, LongComplex);
  double bound;  // In ULPs, for both widths on every target.

  ElementOperation On(ElementType type) const;
};

// Those of a real or of a complex type.
absl::Span<const MathFunction> MathFunctions(ElementType type);

// Seeded. A third have random bits, a third are between 2^-12 and 2^12 in size, and a third between -4 and 4.
std::vector<Literal> RandomOperands(const MathFunction& function, ElementType type, int64_t count);
// Every combination of zeros, infinities, NaN, small integers and the type's limits.
std::vector<Literal> SpecialOperands(const MathFunction& function, ElementType type);

struct WorstError {
  double ulps = 0;    // Infinite for a wrong special value or sign of zero.
  std::string where;  // The operands and both results.
};

// A complex error is relative to the larger part of the result. Where the target flushes denormals, such
// operands are skipped, and such results may be zero.
WorstError MeasureError(const MathFunction& function, const Target& target,
                        absl::Span<const Literal> operands, const Literal& results);

}  // namespace kiln
