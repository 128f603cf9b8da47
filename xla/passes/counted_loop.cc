#include "xla/passes/counted_loop.h"

#include <limits>
#include <memory>
#include <utility>

namespace kiln {
namespace {

Values Parameters(Builder& builder, ValueSpan like) {
  Values parameters;
  for (Value value : like) parameters.push_back(builder.Parameter(value.shape()));
  return parameters;
}

}  // namespace

Values CountedLoop(Builder& builder, int64_t count, Values state,
                   absl::FunctionRef<Values(Builder&, Value trip, Values state)> step) {
  const Shape counter = {count <= std::numeric_limits<int32_t>::max() ? ElementType::kS32
                                                                      : ElementType::kS64};
  state.push_back(builder.Splat(counter, 0));
  const auto condition = std::make_shared<Computation>(), body = std::make_shared<Computation>();
  condition->name = "has_trips_left";
  body->name = "trip";
  Builder test(condition.get()), inner(body.get());
  const Value done = Parameters(test, state).back();
  condition->results = {test.Compare(Comparison::Direction::kLt, done, test.Splat(counter, count))};

  Values carried = Parameters(inner, state);
  const Value trip = carried.back();
  carried.pop_back();
  body->results = step(inner, trip, std::move(carried));
  body->results.push_back(inner.Binary(Opcode::kAdd, trip, inner.Splat(counter, 1)));

  state = builder.Infer(Opcode::kWhile, state, {}, {condition, body})->results();
  state.pop_back();
  return state;
}

}  // namespace kiln
