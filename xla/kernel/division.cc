// The index algebra of NodeGraph: division, which reshapes bring in, and the rules that take it out again.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>

#include "xla/base/arithmetic.h"
#include "xla/kernel/node_graph.h"

namespace kiln {
namespace {

using Kind = Node::Kind;

// index == factor * multiple + rest
struct Split {
  int64_t factor;
  Index multiple;
  Index rest;

  bool rest_is_digit() const { return rest.range().Within(0, factor - 1); }
};

// Moves to `multiple` the terms that `factor` divides, and enough of the constant that `rest` starts
// within [0, factor).
Split SplitBy(const Index& index, int64_t factor) {
  Split split{factor, 0, index.constant()};
  for (const auto& [atom, coefficient] : index.terms()) {
    if (coefficient % factor == 0) {
      split.multiple += Index(atom, coefficient / factor);
    } else {
      split.rest += Index(atom, coefficient);
    }
  }
  const int64_t carried = FloorDivide(split.rest.range().low, factor);
  split.multiple += carried;
  split.rest += -carried * factor;
  return split;
}

// A split by a factor of `divisor` whose rest is too small to affect the division.
std::optional<Split> SplitOffLowDigit(const Index& index, int64_t divisor) {
  std::optional<Split> best;
  for (const Index::Term& term : index.terms()) {
    const int64_t factor = std::gcd(term.coefficient, divisor);
    if (factor <= (best ? best->factor : 1)) continue;
    if (Split split = SplitBy(index, factor); split.rest_is_digit()) best = std::move(split);
  }
  return best;
}

// The atom of an index that is one atom of this kind plus a constant.
const Node* SoleAtom(const Index& index, Kind kind) {
  if (index.terms().size() != 1) return nullptr;
  const auto& [atom, coefficient] = index.terms()[0];
  return atom->kind == kind && coefficient == 1 ? atom : nullptr;
}

// The divisions in the index if it were written out in full. A division keeps its own count in `detail`.
int64_t DivisionCount(const Index& index) {
  int64_t count = 0;
  for (const Index::Term& term : index.terms()) {
    const bool divides = term.atom->kind == Kind::kQuotient || term.atom->kind == Kind::kRemainder;
    if (divides) count += term.atom->detail;
  }
  return count;
}

// Whether `factor` times the index is far from overflowing, in every partial sum. Rules that multiply ask
// first, since a chain of reshapes applies them over and over.
bool CanScale(const Index& index, int64_t factor) {
  double magnitude = std::abs(static_cast<double>(index.constant()));
  for (const auto& [atom, coefficient] : index.terms()) {
    magnitude += std::abs(static_cast<double>(coefficient)) * static_cast<double>(atom->range.high);
  }
  return magnitude * std::abs(static_cast<double>(factor)) < 0x1p60;
}

// The same modulo `divisor`, with smaller coefficients.
Index ReduceCoefficients(const Index& index, int64_t divisor) {
  Index reduced = index.constant();
  for (const auto& [atom, coefficient] : index.terms()) reduced += Index(atom) * (coefficient % divisor);
  return reduced;
}

int64_t Width(const Index& index) { return index.range().high - index.range().low; }

Node Division(Kind kind, const Index& dividend, int64_t divisor, int64_t largest) {
  const int64_t count = std::min<int64_t>(1 + DivisionCount(dividend), INT32_MAX);
  return {.kind = kind, .number = divisor, .detail = count, .range = {0, largest}, .index = dividend};
}

}  // namespace

Index NodeGraph::Quotient(const Index& index, int64_t divisor) {
  const Split split = SplitBy(index, divisor);
  if (split.rest_is_digit()) return split.multiple;
  const Index& rest = split.rest;
  if (const std::optional<Split> digits = SplitOffLowDigit(rest, divisor)) {
    return split.multiple + Quotient(digits->multiple, divisor / digits->factor);
  }
  // (x / a + k) / b => (x + k * a) / (a * b)
  if (const Node* inner = SoleAtom(rest, Kind::kQuotient); inner && CanScale(divisor, inner->number)) {
    return split.multiple + Quotient(inner->index + rest.constant() * inner->number, inner->number * divisor);
  }
  // (x % (a * b)) / b => (x / b) % a
  if (const Node* inner = SoleAtom(rest, Kind::kRemainder);
      inner && rest.constant() == 0 && inner->number % divisor == 0) {
    return split.multiple + Remainder(Quotient(inner->index, divisor), inner->number / divisor);
  }
  return split.multiple +
         Index(Intern(Division(Kind::kQuotient, rest, divisor, rest.range().high / divisor)));
}

Index NodeGraph::Remainder(const Index& index, int64_t divisor) {
  const Split split = SplitBy(index, divisor);
  const Index& rest = split.rest;
  if (split.rest_is_digit()) return rest;
  if (const std::optional<Split> digits = SplitOffLowDigit(rest, divisor)) {
    return Remainder(digits->multiple, divisor / digits->factor) * digits->factor + digits->rest;
  }
  // (c * (x % a) + y) % b => (c * x + y) % b, where b divides c * a
  for (const auto& [atom, coefficient] : rest.terms()) {
    if (atom->kind == Kind::kRemainder && CanScale(atom->index, coefficient) &&
        coefficient * atom->number % divisor == 0) {
      return Remainder(
          rest + ReduceCoefficients(atom->index * coefficient, divisor) - Index(atom, coefficient), divisor);
    }
  }
  return Index(Intern(Division(Kind::kRemainder, rest, divisor, divisor - 1)));
}

Index NodeGraph::Recombine(Index index) {
  for (size_t position = 0; position < index.terms().size();) {
    const auto [atom, coefficient] = index.terms()[position++];
    if (atom->kind != Kind::kRemainder || !CanScale(atom->index, coefficient)) continue;
    // x % a => x - a * (x / a), where the quotient then cancels.
    const Index expanded = atom->index - Quotient(atom->index, atom->number) * atom->number;
    Index candidate = index + (expanded - Index(atom)) * coefficient;
    const bool stays_narrow = Width(candidate) <= std::max<int64_t>(Width(index), INT32_MAX);
    if (DivisionCount(candidate) < DivisionCount(index) && stays_narrow) {
      index = std::move(candidate);
      position = 0;
    }
  }
  return index;
}

Index NodeGraph::Linearize(absl::Span<const Index> coordinates, DimensionSpan sizes) {
  Index position;
  for (size_t i = 0; i < sizes.size(); ++i) position = std::move(position) * sizes[i] + coordinates[i];
  return Recombine(std::move(position));
}

Indices NodeGraph::Delinearize(const Index& position, DimensionSpan sizes) {
  Indices coordinates(sizes.size());
  const int64_t total = Product(sizes);
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0; stride *= sizes[i]) {
    if (sizes[i] == 1) continue;
    coordinates[i] = Quotient(position, stride);
    if (stride * sizes[i] < total) coordinates[i] = Remainder(coordinates[i], sizes[i]);
  }
  return coordinates;
}

}  // namespace kiln
