// Powers of one f64 at a time, as a step-size controller takes them. Latency is all that counts there, and
// tables, which vectors could not read quickly, cut it to a fraction.
#include <cmath>
#include <vector>

#include "xla/codegen/math/functions.h"

namespace kiln::math {
namespace {

constexpr int kIndexBits = 7, kEntries = 1 << kIndexBits;
constexpr int kDegree = 8;
constexpr double kLargestExponent = 4;  // For which that degree is enough.

// Entry `index` of a table of power(0), power(1), ...
Pair LoadPair(Expr index, absl::FunctionRef<long double(int)> power) {
  std::vector<double> high, low;
  for (int i = 0; i < kEntries; ++i) {
    const long double value = power(i);
    low.push_back(static_cast<double>(value - high.emplace_back(value)));
  }
  return {LoadEntry(high, 64, index), LoadEntry(low, 64, index)};
}

// With x = 2^e c (1 + r), where c is one of a few numbers and r is small: (2^e)^y c^y (1 + r)^y.
Expr PowFromTables(Expr x, double y) {
  const Expr bits = Bits(x).AsUnsigned();
  const Expr exponent = (bits >> 52) - (x.exponent_bias() - kEntries / 2);
  const Expr piece = (bits >> (52 - kIndexBits)) & (kEntries - 1);
  std::vector<double> inverses;
  for (int i = 0; i < kEntries; ++i) inverses.push_back(1 / (1 + static_cast<double>(i) / kEntries));
  const Expr mantissa = FloatFromBits((bits & ((int64_t{1} << 52) - 1)) | Bits(x.Like(1)));
  const Expr r = MultiplyAdd(mantissa, LoadEntry(inverses, 64, piece), -1);
  const Pair scale =
      LoadPair(exponent & (kEntries - 1), [&](int i) { return powl(ldexpl(1, i - kEntries / 2), y); }) *
      LoadPair(piece, [&](int i) { return powl(inverses[i], -y); });

  // The binomial series less its first term, over r, as a balanced tree.
  std::vector<Expr> terms;
  double coefficient = 1;
  for (int k = 1; k <= kDegree; ++k) terms.push_back(x.Like(coefficient *= (y - k + 1) / k));
  for (Expr power = r; terms.size() > 1; power = power * power) {
    for (size_t i = 0; i < terms.size() / 2; ++i) {
      terms[i] = MultiplyAdd(terms[2 * i + 1], power, terms[2 * i]);
    }
    terms.erase(terms.begin() + std::ssize(terms) / 2, terms.end());
  }
  const Expr usual = scale.high + MultiplyAdd(scale.high * r, terms[0], scale.low);
  return Rarely(exponent >= kEntries, {usual}, [&] { return Exprs{CallLibrary("pow", x, x.Like(y))}; })[0];
}

}  // namespace

Expr ScalarPow(Expr x, Expr y) {
  const std::optional<double> exponent = y.real_constant();
  const bool has_tables =
      exponent && std::abs(*exponent) <= kLargestExponent && x.features().fused_multiply_add;
  return has_tables ? PowFromTables(x, *exponent) : CallLibrary("pow", x, x.Like(y));
}

}  // namespace kiln::math
