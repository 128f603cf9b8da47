#include "xla/passes/map_region.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xla/passes/counted_loop.h"

namespace kiln {
namespace {

using enum Opcode;

bool IsScalarArithmetic(const std::unique_ptr<Instruction>& instruction) {
  const Opcode opcode = instruction->opcode;
  return (IsElementwise(opcode) || opcode == kParameter || opcode == kConstant || opcode == kBroadcast ||
          opcode == kReshape) &&
         instruction->shape().rank() == 0;
}

Values MapOverArrays(Builder& builder, const Computation& region, ValueSpan arrays) {
  const Dimensions& sizes = arrays[0].dimensions();
  absl::flat_hash_map<const Instruction*, Value> mapped;
  const auto map_all = [&](Values values) {
    for (Value& value : values) value = mapped.at(value.instruction);
    return values;
  };
  for (const std::unique_ptr<Instruction>& scalar : region.instructions) {
    Value array;
    if (scalar->opcode == kParameter) {
      array = arrays[scalar->get<Axis>().value];
    } else if (scalar->opcode == kConstant) {
      array = builder.Broadcast(builder.Constant(scalar->get<Literal>()), sizes);
    } else if (IsElementwise(scalar->opcode)) {
      array = builder
                  .Add({scalar->opcode,
                        {{scalar->shape().type, sizes}},
                        map_all(scalar->operands),
                        scalar->attributes})
                  ->result();
    } else {
      array = mapped.at(scalar->operands[0].instruction);
    }
    mapped[scalar.get()] = array;
  }
  return map_all(region.results);
}

Values MapInLoop(Builder& builder, const Computation& region, ValueSpan arrays) {
  const int64_t count = arrays[0].shape().element_count();
  Values state;
  for (Value array : arrays) state.push_back(builder.Reshape(array, {count}));
  for (Value result : region.results) state.push_back(builder.Splat({result.type(), {count}}, 0));
  state = CountedLoop(builder, count, state, [&](Builder& body, Value position, Values next) {
    Values arguments;
    for (Value array : ValueSpan(next).first(arrays.size())) {
      arguments.push_back(body.Reshape(body.DynamicSlice(array, {position}, {1}), {}));
    }
    Value* array = &next[arrays.size()];
    for (Value result : body.Inline(region, arguments)) {
      *array = body.DynamicUpdateSlice(*array, body.Reshape(result, {1}), {position});
      ++array;
    }
    return next;
  });
  Values results;
  for (Value array : ValueSpan(state).subspan(arrays.size())) {
    results.push_back(builder.Reshape(array, arrays[0].dimensions()));
  }
  return results;
}

}  // namespace

bool IsElementwiseRegion(const Computation& region) {
  return std::ranges::all_of(region.instructions, IsScalarArithmetic);
}

Values MapRegion(Builder& builder, const Computation& region, ValueSpan arrays) {
  return (IsElementwiseRegion(region) ? MapOverArrays : MapInLoop)(builder, region, arrays);
}

}  // namespace kiln
