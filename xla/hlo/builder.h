// Appends instructions to a computation, inferring their shapes. Invalid operands are a bug in the caller
// and CHECK-fail; code that reads users' programs calls Add, which checks nothing, and then the verifier.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "xla/hlo/ir.h"

namespace kiln {

class Builder {
 public:
  explicit Builder(Computation* computation) : computation_(computation) {}

  // New instructions get this location, unless they have their own.
  void set_location(Location location) { location_ = std::move(location); }

  Instruction* Add(Instruction instruction);
  // Completes the instruction's shapes. It need only declare what InferShapes cannot work out.
  Instruction* AddChecked(Instruction instruction);
  // For operations whose shapes follow from their operands, attributes and regions.
  Instruction* Infer(Opcode opcode, ValueSpan operands, Attributes attributes = {},
                     std::vector<std::shared_ptr<Computation>> regions = {});
  // Copies the body of `callee` with these arguments, and returns its results.
  Values Inline(const Computation& callee, ValueSpan arguments);
  // The same, but the copies share the originals' regions, which the verifier allows only of calls.
  Values InlineSharingRegions(const Computation& callee, ValueSpan arguments);

  Value Parameter(Shape shape);
  Value Constant(Literal literal);
  Value Splat(const Shape& shape, double value);
  Value Iota(Shape shape, int64_t dimension);

  Value Unary(Opcode opcode, Value operand);
  Value Binary(Opcode opcode, Value lhs, Value rhs);
  Value Compare(Comparison::Direction direction, Value lhs, Value rhs, bool total_order = false);
  Value Select(Value condition, Value on_true, Value on_false);

  // These return their operand when they would not change it.
  Value Convert(Value operand, ElementType type);
  Value BitcastConvert(Value operand, ElementType type);
  Value Broadcast(Value operand, Dimensions sizes, Dimensions axes = {});
  Value Reshape(Value operand, Dimensions sizes);
  Value Transpose(Value operand, Dimensions permutation);
  Value Reverse(Value operand, Dimensions axes);
  Value Slice(Value operand, SliceBounds bounds);
  Value SliceAlong(Value operand, int64_t dimension, int64_t start, int64_t limit, int64_t stride = 1);
  Value Concatenate(ValueSpan operands, int64_t dimension);
  Value Pad(Value operand, Value filler, Padding padding);

  Value DynamicSlice(Value operand, ValueSpan starts, Dimensions sizes);
  Value DynamicUpdateSlice(Value operand, Value update, ValueSpan starts);
  Value Reduce(Opcode combiner, Value operand, Value initial, Dimensions axes);
  Value Dot(Value lhs, Value rhs, DotDimensions dimensions, ElementType type);
  // A collective of one operand. Those that combine need `combiner`.
  Value Communicate(Opcode opcode, Value operand, Collective collective,
                    std::shared_ptr<Computation> combiner = nullptr);

 private:
  Computation* computation_;
  Location location_;
};

// The region (a, b) -> opcode(a, b) on scalars of `type`.
std::shared_ptr<Computation> BinaryRegion(Opcode opcode, ElementType type);

}  // namespace kiln
