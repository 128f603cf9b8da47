#include "xla/hlo/builder.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/shape_inference.h"

namespace kiln {
namespace {

bool IsIdentity(const Dimensions& permutation) { return permutation == Sequence(std::ssize(permutation)); }

bool AllEqual(DimensionSpan values, int64_t expected) {
  return std::ranges::count(values, expected) == std::ssize(values);
}

}  // namespace

Instruction* Builder::Add(Instruction instruction) {
  if (instruction.location == nullptr) instruction.location = location_;
  return computation_->instructions.emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
}

Instruction* Builder::AddChecked(Instruction instruction) {
  Instruction* added = Add(std::move(instruction));
  absl::StatusOr<Shapes> shapes = InferShapes(*added);
  CHECK(shapes.ok()) << Describe(*added) << ": " << shapes.status().message();
  added->shapes = *std::move(shapes);
  return added;
}

Instruction* Builder::Infer(Opcode opcode, ValueSpan operands, Attributes attributes,
                            std::vector<std::shared_ptr<Computation>> regions) {
  return AddChecked(
      {opcode, {}, Values(operands.begin(), operands.end()), std::move(attributes), std::move(regions)});
}

Values Builder::Inline(const Computation& callee, ValueSpan arguments) {
  const size_t first_copy = computation_->instructions.size();
  Values results = InlineSharingRegions(callee, arguments);
  for (const std::unique_ptr<Instruction>& copy :
       absl::MakeSpan(computation_->instructions).subspan(first_copy)) {
    if (copy->opcode == Opcode::kCall) continue;
    for (std::shared_ptr<Computation>& region : copy->regions) region = region->Clone();
  }
  return results;
}

Values Builder::InlineSharingRegions(const Computation& callee, ValueSpan arguments) {
  CHECK_EQ(arguments.size(), callee.parameters.size());
  // Maps an instruction to its copy's first result; a parameter has only that one.
  absl::flat_hash_map<const Instruction*, Value> copies;
  copies.reserve(callee.instructions.size());
  for (size_t i = 0; i < arguments.size(); ++i) copies[callee.parameters[i]] = arguments[i];
  const auto redirect = [&](Values& values) {
    for (Value& value : values) {
      const Value first = copies.at(value.instruction);
      value = {first.instruction, first.index + value.index};
    }
  };
  for (const std::unique_ptr<Instruction>& original : callee.instructions) {
    if (original->opcode == Opcode::kParameter) continue;
    Instruction* copy = Add(*original);
    redirect(copy->operands);
    copies[original.get()] = copy->result();
  }
  Values results = callee.results;
  redirect(results);
  return results;
}

Value Builder::Parameter(Shape shape) {
  const Axis number{std::ssize(computation_->parameters)};
  return computation_->parameters.emplace_back(Add({Opcode::kParameter, {std::move(shape)}, {}, number}))
      ->result();
}

Value Builder::Constant(Literal literal) {
  return Add({Opcode::kConstant, {literal.shape()}, {}, literal})->result();
}

Value Builder::Splat(const Shape& shape, double value) {
  return Broadcast(Constant(Literal::Scalar(shape.type, value)), shape.dimensions);
}

Value Builder::Iota(Shape shape, int64_t dimension) {
  return AddChecked({Opcode::kIota, {std::move(shape)}, {}, Axis{dimension}})->result();
}

Value Builder::Unary(Opcode opcode, Value operand) { return Infer(opcode, {operand})->result(); }

Value Builder::Binary(Opcode opcode, Value lhs, Value rhs) { return Infer(opcode, {lhs, rhs})->result(); }

Value Builder::Compare(Comparison::Direction direction, Value lhs, Value rhs, bool total_order) {
  return Infer(Opcode::kCompare, {lhs, rhs}, Comparison{direction, total_order})->result();
}

Value Builder::Select(Value condition, Value on_true, Value on_false) {
  return Infer(Opcode::kSelect, {condition, on_true, on_false})->result();
}

Value Builder::Convert(Value operand, ElementType type) {
  if (operand.type() == type) return operand;
  return AddChecked({Opcode::kConvert, {Shape{type}}, {operand}})->result();
}

Value Builder::BitcastConvert(Value operand, ElementType type) {
  if (operand.type() == type) return operand;
  return AddChecked({Opcode::kBitcastConvert, {Shape{type}}, {operand}})->result();
}

Value Builder::Broadcast(Value operand, Dimensions sizes, Dimensions axes) {
  if (operand.dimensions() == sizes && IsIdentity(axes)) return operand;
  const Shape shape{operand.type(), std::move(sizes)};
  return AddChecked({Opcode::kBroadcast, {shape}, {operand}, Axes{std::move(axes)}})->result();
}

Value Builder::Reshape(Value operand, Dimensions sizes) {
  if (operand.dimensions() == sizes) return operand;
  return AddChecked({Opcode::kReshape, {Shape{operand.type(), std::move(sizes)}}, {operand}})->result();
}

Value Builder::Transpose(Value operand, Dimensions permutation) {
  if (IsIdentity(permutation)) return operand;
  return Infer(Opcode::kTranspose, {operand}, Axes{std::move(permutation)})->result();
}

Value Builder::Reverse(Value operand, Dimensions axes) {
  if (AllEqual(Pick(operand.dimensions(), axes), 1)) return operand;
  return Infer(Opcode::kReverse, {operand}, Axes{std::move(axes)})->result();
}

Value Builder::Slice(Value operand, SliceBounds bounds) {
  if (AllEqual(bounds.starts, 0) && bounds.limits == operand.dimensions() && AllEqual(bounds.strides, 1)) {
    return operand;
  }
  return Infer(Opcode::kSlice, {operand}, std::move(bounds))->result();
}

Value Builder::SliceAlong(Value operand, int64_t dimension, int64_t start, int64_t limit, int64_t stride) {
  const int64_t rank = operand.shape().rank();
  SliceBounds bounds{Dimensions(rank, 0), operand.dimensions(), Dimensions(rank, 1)};
  bounds.starts[dimension] = start;
  bounds.limits[dimension] = limit;
  bounds.strides[dimension] = stride;
  return Slice(operand, std::move(bounds));
}

Value Builder::Concatenate(ValueSpan operands, int64_t dimension) {
  if (operands.size() == 1) return operands.front();
  return Infer(Opcode::kConcatenate, operands, Axis{dimension})->result();
}

Value Builder::Pad(Value operand, Value filler, Padding padding) {
  if (AllEqual(padding.low, 0) && AllEqual(padding.high, 0) && AllEqual(padding.interior, 0)) return operand;
  return Infer(Opcode::kPad, {operand, filler}, std::move(padding))->result();
}

Value Builder::DynamicSlice(Value operand, ValueSpan starts, Dimensions sizes) {
  Values operands = {operand};
  operands.insert(operands.end(), starts.begin(), starts.end());
  const Shape shape{operand.type(), std::move(sizes)};
  return AddChecked({Opcode::kDynamicSlice, {shape}, std::move(operands)})->result();
}

Value Builder::DynamicUpdateSlice(Value operand, Value update, ValueSpan starts) {
  Values operands = {operand, update};
  operands.insert(operands.end(), starts.begin(), starts.end());
  return Infer(Opcode::kDynamicUpdateSlice, operands)->result();
}

Value Builder::Reduce(Opcode combiner, Value operand, Value initial, Dimensions axes) {
  return Infer(Opcode::kReduce, {operand, initial}, Axes{std::move(axes)},
               {BinaryRegion(combiner, operand.type())})
      ->result();
}

Value Builder::Dot(Value lhs, Value rhs, DotDimensions dimensions, ElementType type) {
  return AddChecked({Opcode::kDot, {Shape{type}}, {lhs, rhs}, std::move(dimensions)})->result();
}

Value Builder::Communicate(Opcode opcode, Value operand, Collective collective,
                           std::shared_ptr<Computation> combiner) {
  std::vector<std::shared_ptr<Computation>> regions;
  if (combiner != nullptr) regions.push_back(std::move(combiner));
  return Infer(opcode, {operand}, std::move(collective), std::move(regions))->result();
}

std::shared_ptr<Computation> BinaryRegion(Opcode opcode, ElementType type) {
  auto region = std::make_shared<Computation>();
  region->name = absl::StrCat(opcode, "_", type);
  Builder builder(region.get());
  const Value lhs = builder.Parameter({type});
  const Value rhs = builder.Parameter({type});
  region->results = {builder.Binary(opcode, lhs, rhs)};
  return region;
}

}  // namespace kiln
