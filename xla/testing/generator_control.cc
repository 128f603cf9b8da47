#include <algorithm>

#include "xla/testing/generator.h"

namespace kiln {

using enum Opcode;

// Each parameter that the region asks for adds to `arguments`.
Generator Generator::Region(Values& arguments) {
  return Generator(random_, most_elements_, depth_ + 1, [this, &arguments](const Shape& shape) {
    return BoundOf(arguments.emplace_back(Like(shape)));
  });
}

// The value of a carry on the next trip.
Value Generator::Successor(Value carry, Value counter) {
  const Shape& shape = carry.shape();
  if (shape.rank() == 0 || shape.element_count() == 0 || !random_.OneIn(3)) {
    const Value next = Like(shape);
    return random_.OneIn(2) ? next : builder_.Binary(kAdd, carry, next);
  }
  // As in a scan: one row is read and another written.
  const int64_t axis = random_.Below(shape.rank());
  Shape row = shape;
  row.dimensions[axis] = 1;
  Values starts(shape.rank(), builder_.Splat(counter.shape(), 0));
  starts[axis] = counter;
  const Value source = random_.OneIn(2) ? carry : Like(shape);
  const Value update =
      builder_.Binary(kAdd, builder_.DynamicSlice(source, starts, row.dimensions), Like(row));
  if (random_.OneIn(2)) starts[axis] = builder_.Binary(kAdd, counter, builder_.Splat(counter.shape(), 1));
  return builder_.DynamicUpdateSlice(carry, update, starts);
}

Value Generator::Loop(Value x) {
  const Shape scalar = {ElementType::kS32};
  const int most_trips = most_elements_ >= 10'000 ? 3 : 10;
  Value limit = builder_.Splat(scalar, random_.Between(0, most_trips));
  if (random_.OneIn(2)) {
    limit = builder_.Binary(kSubtract, limit, builder_.Binary(kAnd, Like(scalar), builder_.Splat(scalar, 1)));
  }
  Values operands = {builder_.Splat(scalar, 0), limit, x};
  for (int count = random_.Below(3); count > 0; --count) {
    operands.push_back(random_.OneIn(2) ? Like(x.shape()) : Any());
  }

  const size_t carry_count = operands.size();
  Generator body = Region(operands);
  Values carries;
  for (Value operand : operands) carries.push_back(body.Parameter(operand.shape(), kUnbounded));
  body.Grow(random_.Below(5));
  Values results = {body.builder_.Binary(kAdd, carries[0], body.builder_.Splat(scalar, 1)), carries[1]};
  for (size_t i = 2; i < carry_count; ++i) results.push_back(body.Successor(carries[i], carries[0]));
  for (size_t i = carry_count; i < operands.size(); ++i) {
    results.push_back(body.computation_->parameters[i]->result());
  }
  body.computation_->results = results;

  const auto condition = std::make_shared<Computation>();
  Builder builder(condition.get());
  Values parameters;
  for (Value operand : operands) parameters.push_back(builder.Parameter(operand.shape()));
  condition->results = {builder.Compare(Comparison::Direction::kLt, parameters[0], parameters[1])};

  Instruction* loop = builder_.Infer(kWhile, operands, {}, {condition, body.computation_});
  for (int i = carry_count - 1; i >= 2; --i) Keep(loop->result(i));
  return loop->result(2);
}

// A conditional, or a call or barrier, which hand values through in much the same way.
Value Generator::Branches(Value x) {
  Values arguments = {x, Any()};
  if (random_.OneIn(8)) return Keep(builder_.Infer(kOptimizationBarrier, arguments)->result(), BoundOf(x));
  const Shapes shapes = {x.shape(), Any().shape()};
  std::vector<std::shared_ptr<Computation>> branches;
  for (int count = random_.Between(1, 3); count > 0; --count) {
    Generator branch = Region(arguments);
    for (Value argument : arguments) branch.Parameter(argument.shape(), BoundOf(argument));
    branch.Grow(random_.Below(4));
    for (const Shape& shape : shapes) branch.computation_->results.push_back(branch.Like(shape));
    branches.push_back(branch.computation_);
  }
  for (const auto& branch : branches) {
    while (branch->parameters.size() < arguments.size()) {
      Builder(branch.get()).Parameter(arguments[branch->parameters.size()].shape());
    }
  }
  const bool is_call = branches.size() == 1 && !random_.OneIn(4);
  if (!is_call) arguments.insert(arguments.begin(), Indices({ElementType::kS32}, branches.size() - 1));
  Instruction* owner = builder_.Infer(is_call ? kCall : kConditional, arguments, {}, branches);
  Keep(owner->result(1));
  return Keep(owner->result(0));
}

}  // namespace kiln
