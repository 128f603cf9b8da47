// Grows one computation of a random program, an operation at a time.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/builder.h"
#include "xla/testing/random.h"

namespace kiln {

class Generator {
 public:
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();

  // Arranges for a new parameter to get a value, and returns the bound on it.
  using Supplier = std::function<double(const Shape&)>;

  Generator(Random& random, int64_t most_elements, int depth, Supplier supply);

  const std::shared_ptr<Computation>& computation() const { return computation_; }

  void Grow(int operation_count);
  // A chain of products, row statistics and what usually comes between them, which fuse into tiled kernels.
  void GrowLayers(int layer_count);
  // Some of the values that nothing uses, at times finished with an inexact operation.
  Values ChooseResults();

 private:
  // generator.cc: finding operands.
  Value Any();
  Value AnyWithElements(int64_t least_rank);
  Value Like(const Shape& shape);
  Value Parameter(const Shape& shape, double bound);
  Value Fresh(const Shape& shape) { return Parameter(shape, supply_(shape)); }
  Value Indices(const Shape& shape, int64_t limit);
  Value Keep(Value value, double bound = kUnbounded);  // Offers the value to later operations.
  // A float's finite values are whole numbers no larger than its bound, in each part if it is complex.
  double BoundOf(Value value) const;
  Value Bounded(Value value, double bound);
  Value Finite(Value value);
  Value WithOneNan(Value value);  // For operations that can tell NaNs apart.
  Value Converted(Value value, ElementType type);
  static double LargestExactNumber(ElementType type);

  // generator_elementwise.cc
  Value Unary(Value x);
  Value Binary(Value x);
  Value Choice(Value x);
  Value Conversion(Value x);
  Value Inexact(Value x);
  Value Softmax(Value x);
  Value Transform(Value x);

  // generator_movement.cc
  Value Rearrangement(Value x);
  Value Slice(Value x);
  Value Join(Value x);
  Value Update(Value x);
  Value GatherOrScatter(Value x);
  Values Starts(const Dimensions& sizes);

  // generator_reductions.cc
  Value Reduction(Value x);
  Value RowStatistic(Value x);
  Value ArgMax(Value x);
  Value SelectAndScatter(Value x);
  Value Sort(Value x);
  Value Dot(Value x);
  Value Convolve(Value x);
  Value Fold(Opcode opcode, Value x, Attributes attributes, int64_t terms);
  Opcode Combiner(ElementType type);
  Window RandomWindow(DimensionSpan sizes, bool may_dilate);

  // generator_control.cc
  Value Loop(Value x);
  Value Branches(Value x);
  Generator Region(Values& arguments);
  Value Successor(Value carry, Value counter);

  Random& random_;
  const int64_t most_elements_;
  const int depth_;
  const Supplier supply_;
  const std::shared_ptr<Computation> computation_ = std::make_shared<Computation>();
  Builder builder_{computation_.get()};
  std::vector<Value> pool_;
  absl::flat_hash_map<Value, double> bounds_;
};

}  // namespace kiln
