// Grows one computation of a random program, a few operations at a time.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"
#include "xla/testing/random.h"

namespace kiln {

// Each value has a bound. A float's finite values are whole numbers no larger than that, in each part if it
// is complex, and a complex number is finite. That tells which sums and products are exact.
class Generator {
 public:
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();  // May hold fractions too.

  struct Callee {
    std::shared_ptr<Computation> computation;
    std::vector<double> bounds;  // Of its parameters.
  };
  // What the computations of one program share.
  struct Setting {
    Random& random;
    int64_t elements;        // The size that arrays tend towards.
    bool rounds_explicitly;  // See TestProgram::allows_excess_precision.
    std::vector<Callee> callees;
  };
  // Arranges for a new parameter to get a value, and returns the bound on it.
  using Supplier = std::function<double(const Shape&)>;

  Generator(Setting& setting, Supplier supply, int depth = 0, int64_t repeats = 1);

  std::shared_ptr<Computation> Program(int64_t operation_count);  // The count is a rough one.

 private:
  static constexpr double kLargestExactSum = 1 << 22;  // Floats of every type are summed in f32 or wider.

  // generator.cc: choosing what comes next.
  void Grow(int64_t operation_count);
  void GrowLayers(int64_t operation_count);
  Values Unused() const;

  // generator_operands.cc
  Value Any();
  Value AnyWithElements(int64_t least_rank);
  Value Like(const Shape& shape);
  Value Splat(const Shape& shape);
  Value Number(const Shape& shape, double number);
  Value Parameter(const Shape& shape, double bound);
  Value Fresh(const Shape& shape) { return Parameter(shape, supply_(shape)); }
  Value Indices(const Shape& shape, int64_t limit);
  Value Keep(Value value, double bound = kUnbounded);  // Offers the value to later operations.
  Value Finish(Value value);                           // Makes it a result, which nothing else may use.
  double BoundOf(Value value) const;
  Value Bounded(Value value, double bound);
  Value Finite(Value value);
  Value WithOneNan(Value value);  // For operations that can tell NaNs apart.
  Value Converted(Value value, ElementType type);
  Value Snapped(Value value, double bound);  // Rounds away the error of a value that is far from any tie.
  static double LargestExactNumber(ElementType type);
  int64_t Affordable(int64_t work) const { return work / repeats_ + 1; }  // For the evaluator, on one trip.

  // Each of the functions below that takes only `x` adds a random member of its family, mostly on `x`.

  // generator_elementwise.cc
  Value Unary(Value x);
  Value Binary(Value x);
  Value Combine(Opcode opcode, Value x, Value y);
  Value MultiplyAdd(Value x);
  Value Choice(Value x);
  Value Mask(Value x);
  Value Conversion(Value x);
  Value Identity(Value x);
  Value RandomBits(Value x);

  // generator_movement.cc
  Value Rearrangement(Value x);
  Value Slice(Value x);
  Value Pad(Value x, Value filler);
  Value Join(Value x);
  Value Roll(Value x);
  Value Stencil(Value x);
  Value Update(Value x);
  Values Starts(const Dimensions& sizes, const Dimensions& window);
  Dimensions WindowWithin(Dimensions sizes);

  // generator_indexing.cc
  Value GatherOrScatter(Value x);
  Value Histogram(Value x);
  Value Scatter(Value x, Value starts, Value updates, const Indexing& indexing, int64_t windows,
                bool may_overwrite);

  // generator_reductions.cc
  Value Reduction(Value x);
  Value LongReduction(Value x);
  Value RowStatistic(Value x);
  Value Pairs(Value x);
  Value ArgMax(Value x);
  Value SelectAndScatter(Value x);
  Value Sort(Value x);
  Value Fold(Opcode opcode, Value x, const Attributes& attributes, int64_t terms);
  Opcode Combiner(ElementType type);
  std::shared_ptr<Computation> CombinerRegion(absl::Span<const Opcode> combiners, ValueSpan arrays);
  Window RandomWindow(DimensionSpan sizes, bool may_dilate, int64_t most_taps);

  // generator_products.cc
  Value Dot(Value x);
  Value MatrixProduct(Value x);
  Value Convolve(Value x);
  Value ImageConvolution(Value x);
  Value Contract(Value x, Value y, DotDimensions dot, ElementType type);
  Value Convolve(Value x, Convolution convolution, int64_t features);
  Value Weights(const Shape& shape);
  Value Scaled(Value x);
  Value Epilogue(Value z, bool tends_to_quantise = false);

  // generator_inexact.cc. All but the first finish what they make.
  Value Function(Value x);
  Value Inexact(Value x);
  Value Gelu(Value x);
  Value Attention(Value x);
  Value Fourier(Value x);
  Value Triangular(Value x);
  Value Softmax(Value x, int64_t axis);
  Value Transform(Value x);

  // generator_control.cc
  Value Loop(Value x);
  Value Branches(Value x);
  Value Call(Value x);
  struct LoopState;
  Generator Region(Values& arguments, int64_t trips = 1);
  Value Changed(Value x);
  Value Row(Value array, Value position);
  void CarryOut(LoopState& loop, Value value);
  void AccumulateProducts(LoopState& loop);
  std::shared_ptr<Computation> Condition(LoopState& loop, int64_t limit, int64_t step);

  Setting& setting_;
  Random& random_ = setting_.random;
  const int64_t elements_ = setting_.elements;
  const Supplier supply_;
  const int depth_;
  const int64_t repeats_;  // The product of the trips of the loops around it.
  const std::shared_ptr<Computation> computation_ = std::make_shared<Computation>();
  Builder builder_{computation_.get()};
  std::vector<Value> pool_;
  absl::flat_hash_map<Value, double> bounds_;
};

}  // namespace kiln
