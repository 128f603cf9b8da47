// Loops, conditionals and calls.
#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"
#include "xla/testing/random_program.h"

namespace kiln {
namespace {

using enum Opcode;
using Direction = Comparison::Direction;

// Regions of one instruction take the same arguments, which any of them may have asked for.
void AddMissingParameters(Computation& region, ValueSpan arguments) {
  while (region.parameters.size() < arguments.size()) {
    Builder(&region).Parameter(arguments[region.parameters.size()].shape());
  }
}

Values RowStarts(Builder& builder, int64_t rank, int64_t axis, Value position) {
  Values starts(rank, builder.Splat(position.shape(), 0));
  starts[axis] = position;
  return starts;
}

}  // namespace

struct Generator::LoopState {
  LoopState(Generator& outer, int64_t trips) : trips(trips), body(outer.Region(operands, trips)) {}

  // Returns the parameter of the body, which is handed on unchanged unless `next` has a value for it.
  Value Carry(Value initial) {
    operands.push_back(initial);
    return body.builder_.Parameter(initial.shape());
  }

  const int64_t trips;
  Values operands;
  Generator body;
  Value counter;
  absl::flat_hash_map<Value, Value> next;
};

// Each parameter that the region asks for adds to `arguments`.
Generator Generator::Region(Values& arguments, int64_t trips) {
  const auto supply = [this, &arguments](const Shape& shape) {
    return BoundOf(arguments.emplace_back(Like(shape)));
  };
  return Generator(setting_, supply, depth_ + 1, repeats_ * std::max<int64_t>(trips, 1));
}

// A value of the same shape, which at times can take the place of `x` in memory, and at times only seems to.
Value Generator::Changed(Value x) {
  const Shape& shape = x.shape();
  const bool has_rows = shape.rank() > 0 && shape.element_count() > 0;
  switch (random_.Below(has_rows ? 10 : 4)) {
    case 0: return Like(shape);
    case 1:
    case 2:
    case 3: return Combine(random_.Among({kAdd, kAdd, kSubtract, kMaximum}), x, Like(shape));
    case 4:
    case 5: return Update(x);
    case 6: return Stencil(x);
    case 7: return Roll(x);
    case 8: return Combine(kSubtract, Keep(builder_.Reverse(x, random_.Subset(shape.rank())), BoundOf(x)), x);
    default:
      return Keep(
          builder_.Reshape(builder_.Transpose(x, random_.Permutation(shape.rank())), shape.dimensions),
          BoundOf(x));
  }
}

Value Generator::Row(Value array, Value position) {
  Dimensions sizes = array.dimensions();
  sizes[0] = 1;
  return Keep(builder_.DynamicSlice(array, RowStarts(builder_, sizes.size(), 0, position), sizes),
              BoundOf(array));
}

// Makes a value of the body part of the loop's results: its last value, its sum, or a stack of all its
// values.
void Generator::CarryOut(LoopState& loop, Value value) {
  Builder& inside = loop.body.builder_;
  if (loop.trips == 0 || value.shape().element_count() * loop.trips > elements_ || random_.OneIn(3)) {
    const Value carry = loop.Carry(Like(value.shape()));
    loop.next[carry] = random_.OneIn(2) ? value : loop.body.Combine(kAdd, carry, value);
    return;
  }
  const int64_t rank = value.shape().rank() + 1, axis = random_.OneIn(4) ? random_.Below(rank) : 0;
  Shape row = value.shape();
  row.dimensions.insert(row.dimensions.begin() + axis, 1);
  Shape rows = row;
  rows.dimensions[axis] = loop.trips + random_.OneIn(4);
  const Value stack = loop.Carry(random_.OneIn(2) ? Number(rows, 0) : Like(rows));
  Value position = loop.counter;
  if (random_.OneIn(3)) {
    position =
        inside.Binary(kSubtract, inside.Splat(position.shape(), loop.trips - !random_.OneIn(4)), position);
  }
  loop.next[stack] = inside.DynamicUpdateSlice(stack, inside.Reshape(value, row.dimensions),
                                               RowStarts(inside, rank, axis, position));
}

// As the gradient of a recurrent layer's weights does.
void Generator::AccumulateProducts(LoopState& loop) {
  Generator& body = loop.body;
  const Shape shape = {ElementType::kF32, {28 + random_.Size(12), 28 + random_.Size(12)}};
  const int64_t depth = random_.Between(1, 3);
  const auto factor = [&](int64_t size) {
    return body.Bounded(body.Row(body.Fresh({shape.type, {loop.trips + 1, depth, size}}), loop.counter), 100);
  };
  const Value lhs = factor(shape.dimensions[0]), rhs = factor(shape.dimensions[1]);
  const Value product = random_.OneIn(2)
                            ? body.builder_.Dot(lhs, rhs, {{}, {}, {0, 1}, {0, 1}}, shape.type)
                            : body.builder_.Transpose(
                                  body.builder_.Dot(rhs, lhs, {{}, {}, {0, 1}, {0, 1}}, shape.type), {1, 0});
  const Value sum = loop.Carry(Bounded(Like(shape), 1000));
  loop.next[sum] = body.builder_.Binary(kAdd, sum, product);
}

// The loop ends when its counter reaches the limit, and at times earlier, depending on its other values.
std::shared_ptr<Computation> Generator::Condition(LoopState& loop, int64_t limit, int64_t step) {
  Generator test = Region(loop.operands, loop.trips);
  Values parameters;
  for (const Value operand : loop.operands) {
    const Shape& shape = operand.shape();
    parameters.push_back(shape.type == ElementType::kToken ? test.builder_.Parameter(shape)
                                                           : test.Parameter(shape, kUnbounded));
  }
  const Value counter = parameters[loop.counter->get<Axis>().value];
  Value end = test.Number(counter.shape(), limit);
  const bool is_fixed = !random_.OneIn(4);
  if (!is_fixed) {
    const Value bit =
        test.builder_.Binary(kAnd, test.Fresh(counter.shape()), test.Number(counter.shape(), 1));
    end = test.builder_.Binary(kXor, end, bit);
  }
  const Direction direction = is_fixed && random_.OneIn(8) ? Direction::kNe
                              : step > 0                   ? Direction::kLt
                                                           : Direction::kGt;
  Value proceeds = test.builder_.Compare(direction, counter, end);
  if (random_.OneIn(6)) {
    const Value x = test.Any(), differs = test.builder_.Compare(Direction::kNe, x, test.Like(x.shape()));
    const Value any =
        test.builder_.Reduce(kOr, differs, test.Number(proceeds.shape(), 0), Sequence(x.shape().rank()));
    proceeds = test.builder_.Binary(kAnd, proceeds, any);
  }
  test.computation_->results = {proceeds};
  return test.computation_;
}

Value Generator::Loop(Value x) {
  const int64_t most_trips =
      std::clamp<int64_t>(Affordable(100'000) / elements_, 2, random_.OneIn(6) ? 33 : 10);
  LoopState loop(*this, random_.OneIn(16) ? 0 : random_.Size(most_trips));
  Generator& body = loop.body;
  // Most count as JAX's scans do.
  const bool is_plain = !random_.OneIn(4);
  const Shape scalar = {is_plain ? ElementType::kS32 : random_.IndexType()};
  const int64_t step = is_plain ? 1 : random_.Among({1, 2, -1}), first = is_plain   ? 0
                                                                         : step < 0 ? loop.trips
                                                                                    : 1;
  loop.counter = body.Keep(loop.Carry(Number(scalar, first)));
  loop.next[loop.counter] =
      body.builder_.Binary(step < 0 ? kSubtract : kAdd, loop.counter, body.Number(scalar, std::abs(step)));

  Values carries = {body.Keep(loop.Carry(x))};
  while (random_.OneIn(2)) carries.push_back(body.Keep(loop.Carry(random_.OneIn(3) ? x : Like(x.shape()))));
  if (x.shape().rank() > 0 && x.shape().element_count() > 0 && random_.OneIn(3)) {
    body.Row(random_.OneIn(2) ? carries[0] : body.Fresh(x.shape()), loop.counter);
  }
  if (!random_.OneIn(3)) body.Grow(ProgramLength(*body.computation_) + random_.Between(1, 8));
  // Carries take each other's values, changed or not, and so swap, rotate and merge.
  const Dimensions sources = random_.Permutation(carries.size());
  for (size_t i = 0; i < carries.size(); ++i) {
    const Value source = random_.OneIn(6) ? random_.Among(carries) : carries[sources[i]];
    loop.next[carries[i]] = random_.OneIn(3) ? source : body.Changed(source);
  }
  if (elements_ >= 1000 && loop.trips >= 3 && random_.OneIn(3)) AccumulateProducts(loop);
  if (depth_ == 0 && random_.OneIn(12)) {
    const Value token = loop.Carry(builder_.Infer(kAfterAll, {})->result());
    loop.next[token] = body.builder_.Infer(kAfterAll, {token})->result();
  }
  for (const Value value : body.Unused()) {
    const auto is_next = [&](const auto& entry) { return entry.second == value; };
    if (std::ranges::none_of(loop.next, is_next)) CarryOut(loop, value);
  }

  const std::shared_ptr<Computation> condition = Condition(loop, first + step * loop.trips, step);
  AddMissingParameters(*body.computation_, loop.operands);
  for (Instruction* parameter : body.computation_->parameters) {
    body.computation_->results.push_back(
        loop.next.try_emplace(parameter->result(), parameter->result()).first->second);
  }
  Instruction* owner = builder_.Infer(kWhile, loop.operands, {}, {condition, body.computation_});
  for (const Value result : owner->results()) {
    const bool is_updated =
        body.computation_->results[result.index] != body.computation_->parameters[result.index]->result();
    if (result.type() == ElementType::kToken) {
      Finish(result);
    } else if (is_updated ? result.index > 0 || random_.OneIn(4) : random_.OneIn(6)) {
      Keep(result);
    }
  }
  return owner->result(1);
}

// A conditional, or a barrier, which hands values through in much the same way.
Value Generator::Branches(Value x) {
  Values arguments = {x, Any()};
  if (random_.OneIn(5)) {
    Instruction* barrier = builder_.Infer(kOptimizationBarrier, arguments);
    Keep(barrier->result(1), BoundOf(arguments[1]));
    return Keep(barrier->result(0), BoundOf(x));
  }
  std::vector<std::shared_ptr<Computation>> branches;
  for (int count = random_.Among({1, 2, 2, 2, 3}); count > 0; --count) {
    Generator branch = Region(arguments);
    for (size_t i = 0, known = arguments.size(); i < known; ++i) {
      branch.Parameter(arguments[i].shape(), BoundOf(arguments[i]));
    }
    Values& results = branch.computation_->results;
    const Value own = branch.computation_->parameters[0]->result();
    results = {random_.OneIn(3) ? own : branch.Changed(own)};
    if (branches.empty()) {
      branch.Grow(ProgramLength(*branch.computation_) + random_.Below(5));
      for (const Value value : branch.Unused()) results.push_back(value);
      if (random_.OneIn(4)) results.push_back(random_.Among(branch.pool_));
    }
    while (!branches.empty() && results.size() < branches[0]->results.size()) {
      results.push_back(branch.Like(branches[0]->results[results.size()].shape()));
    }
    branches.push_back(branch.computation_);
  }
  for (const auto& branch : branches) AddMissingParameters(*branch, arguments);
  if (random_.OneIn(2)) std::ranges::reverse(branches);
  arguments.insert(arguments.begin(), Indices({ElementType::kS32}, branches.size() - 1));
  Instruction* owner = builder_.Infer(kConditional, arguments, {}, branches);
  for (const Value result : owner->results()) Keep(result);
  return owner->result();
}

// Of a new function, once or twice, or of one that any other part of the program has called.
Value Generator::Call(Value x) {
  const auto call = [&](const Callee& callee, Values arguments) {
    while (arguments.size() < callee.bounds.size()) {
      const Value argument = Like(callee.computation->parameters[arguments.size()]->shape());
      arguments.push_back(Bounded(argument, callee.bounds[arguments.size()]));
    }
    Instruction* owner = builder_.Infer(kCall, arguments, {}, {callee.computation});
    for (const Value result : owner->results()) Keep(result);
    return owner->result();
  };
  if (!setting_.callees.empty() && repeats_ < 10 && random_.OneIn(2))
    return call(random_.Among(setting_.callees), {});
  Values arguments = {x};
  Generator function = Region(arguments);
  const Value own = function.Parameter(x.shape(), BoundOf(x));
  function.Grow(random_.Between(1, 6));
  function.computation_->results = function.Unused();
  if (function.computation_->results.empty() || random_.OneIn(4)) {
    function.computation_->results.push_back(own);
  }
  Callee callee = {function.computation_};
  for (const Value argument : arguments) callee.bounds.push_back(BoundOf(argument));
  setting_.callees.push_back(callee);
  const Value result = call(callee, arguments);
  return random_.OneIn(2) ? result : call(callee, {});
}

}  // namespace kiln
