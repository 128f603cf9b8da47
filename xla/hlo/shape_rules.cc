#include "xla/hlo/shape_rules.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_join.h"

namespace kiln::shape_rules {

std::string Text(DimensionSpan values) { return absl::StrCat("{", absl::StrJoin(values, ","), "}"); }

std::string Text(const Shapes& shapes) { return absl::StrCat("(", absl::StrJoin(shapes, ", "), ")"); }

absl::Status CheckAxes(std::string_view what, DimensionSpan axes, int64_t rank) {
  absl::InlinedVector<bool, 16> is_taken(rank);
  for (const int64_t axis : axes) {
    KILN_REQUIRE(axis >= 0 && axis < rank, what, " ", Text(axes), " must lie within rank ", rank);
    KILN_REQUIRE(!std::exchange(is_taken[axis], true), what, " ", Text(axes), " must not repeat");
  }
  return absl::OkStatus();
}

absl::Status CheckShape(std::string_view what, const Shape& actual, const Shape& expected) {
  KILN_REQUIRE(actual == expected, what, " must be ", expected, ", not ", actual);
  return absl::OkStatus();
}

absl::Status CheckRegion(std::string_view what, const Computation& region, const Shapes& parameters,
                         const Shapes& results) {
  KILN_REQUIRE(region.ParameterShapes() == parameters, what, " must take ", Text(parameters), ", not ",
               Text(region.ParameterShapes()));
  KILN_REQUIRE(ShapesOf(region.results) == results, what, " must return ", Text(results), ", not ",
               Text(ShapesOf(region.results)));
  return absl::OkStatus();
}

absl::Status CheckSameSizes(ValueSpan arrays) {
  for (Value array : arrays) {
    KILN_REQUIRE(array.dimensions() == arrays.front().dimensions(), "operands ", arrays.front().shape(),
                 " and ", array.shape(), " must have the same sizes");
  }
  return absl::OkStatus();
}

absl::Status CheckCombiner(const Computation& combiner, ValueSpan arrays) {
  KILN_RETURN_IF_ERROR(CheckSameSizes(arrays));
  Shapes scalars;
  for (Value array : arrays) scalars.push_back({array.type()});
  Shapes parameters = scalars;
  parameters.insert(parameters.end(), scalars.begin(), scalars.end());
  return CheckRegion("the combiner", combiner, parameters, scalars);
}

absl::StatusOr<Shape> Declared(const Instruction& instruction, int index) {
  KILN_REQUIRE(index < std::ssize(instruction.shapes), "the shape of result ", index, " must be given");
  return instruction.shapes[index];
}

int64_t PaddedSize(int64_t size, int64_t low, int64_t high, int64_t interior) {
  const absl::int128 spread = size + absl::int128(std::max<int64_t>(size - 1, 0)) * interior;
  const absl::int128 padded = spread + low + high;
  for (absl::int128 term : {spread, padded, absl::int128(low), absl::int128(high), absl::int128(interior)}) {
    if (term > kMaxElementCount || term < -kMaxElementCount) return kTooLarge;
  }
  return static_cast<int64_t>(padded);
}

}  // namespace kiln::shape_rules
