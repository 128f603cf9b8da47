#include "xla/testing/devices.h"

#include <algorithm>
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "xla/base/status.h"
#include "xla/hlo/builder.h"

namespace kiln {
namespace {

using enum Opcode;
using PerDevice = std::vector<Literals>;

// Evaluates what `build` makes of the arrays.
Literal Compute(LiteralSpan arrays, absl::FunctionRef<Value(Builder&, const Values&)> build) {
  Computation computation;
  Builder builder(&computation);
  Values parameters;
  for (const Literal& array : arrays) parameters.push_back(builder.Parameter(array.shape()));
  computation.results = {build(builder, parameters)};
  return Evaluate(computation, arrays).value().front();
}

// What member `member` of a group gets, given what all have.
Literal Receive(const Instruction& collective, LiteralSpan sent, int64_t member) {
  const int64_t dimension = collective.get<Collective>().dimension;
  return Compute(sent, [&](Builder& builder, Values values) {
    if (collective.opcode == kReduceScatter || collective.opcode == kAllToAll) {
      const int64_t size = values[0].dimensions()[dimension] / std::ssize(values);
      for (Value& value : values) {
        value = builder.SliceAlong(value, dimension, member * size, (member + 1) * size);
      }
    }
    if (collective.regions.empty()) return builder.Concatenate(values, dimension);
    const Opcode combiner = collective.regions[0]->results[0]->opcode;
    Value total = values[0];
    for (const Value value : ValueSpan(values).subspan(1)) total = builder.Binary(combiner, total, value);
    return total;
  });
}

PerDevice Communicate(const Instruction& collective, const PerDevice& operands) {
  const bool has_source =
      collective.opcode == kCollectivePermute || collective.opcode == kCollectiveBroadcast;
  PerDevice results(operands.size());
  for (size_t i = 0; i < collective.shapes.size(); ++i) {
    for (Literals& result : results) result.emplace_back(collective.shapes[i]);
    for (const std::vector<int64_t>& group : collective.get<Collective>().groups) {
      Literals sent;
      for (const int64_t device : group) sent.push_back(operands[device][i]);
      for (int64_t member = collective.opcode == kCollectivePermute ? 1 : 0; member < std::ssize(group);
           ++member) {
        results[group[member]][i] = has_source ? sent[0] : Receive(collective, sent, member);
      }
    }
  }
  return results;
}

absl::StatusOr<int64_t> CommonChoice(const PerDevice& values) {
  for (const Literals& own : values) {
    KILN_REQUIRE(own[0] == values[0][0], "the devices take different branches");
  }
  return values[0][0].GetInteger(0);
}

absl::StatusOr<PerDevice> EvaluateTogether(const Instruction& instruction, PerDevice values) {
  if (IsCollective(instruction.opcode)) return Communicate(instruction, values);
  if (instruction.opcode == kConditional) {
    KILN_ASSIGN_OR_RETURN(const uint64_t branch, CommonChoice(values));
    for (Literals& own : values) own.erase(own.begin());
    return EvaluateTogether(*instruction.regions[std::min<uint64_t>(branch, instruction.regions.size() - 1)],
                            values);
  }
  while (instruction.opcode == kWhile) {
    KILN_ASSIGN_OR_RETURN(const PerDevice conditions, EvaluateTogether(*instruction.regions[0], values));
    KILN_ASSIGN_OR_RETURN(const bool goes_on, CommonChoice(conditions));
    if (!goes_on) return values;
    KILN_ASSIGN_OR_RETURN(values, EvaluateTogether(*instruction.regions[1], values));
  }
  for (size_t device = 0; device < values.size(); ++device) {
    if (instruction.opcode == kDeviceNumber) {
      values[device] = {Literal::ScalarFromBits(ElementType::kU32, device)};
    } else {
      KILN_ASSIGN_OR_RETURN(values[device], Evaluate(instruction, values[device]));
    }
  }
  return values;
}

// Calls `visit` with the offsets in bytes, in the part and in the whole, of each element that a device holds.
void ForEachElement(const Shape& whole, const Sharding& sharding, int64_t device,
                    absl::FunctionRef<void(int64_t, int64_t)> visit) {
  const int64_t position = sharding.devices.empty()
                               ? device
                               : std::ranges::find(sharding.devices, device) - sharding.devices.begin();
  const Shape part = sharding.ShardShape(whole);
  const Dimensions strides = RowMajorStrides(part.dimensions);
  for (int64_t element = 0; part.byte_size() > 0 && element < part.element_count(); ++element) {
    int64_t place = 0;
    bool is_padding = false;
    for (int64_t i = 0; i < whole.rank(); ++i) {
      const int64_t index = PartAt(sharding.dimensions[i].axes, position) * part.dimensions[i] +
                            element / strides[i] % part.dimensions[i];
      is_padding |= index >= whole.dimensions[i];
      place = place * whole.dimensions[i] + index;
    }
    if (!is_padding) visit(element * ByteWidth(whole.type), place * ByteWidth(whole.type));
  }
}

}  // namespace

absl::StatusOr<PerDevice> EvaluateTogether(const Computation& computation, const PerDevice& arguments) {
  absl::flat_hash_map<const Instruction*, PerDevice> known;
  const auto look_up = [&](ValueSpan values) {
    PerDevice found(arguments.size());
    for (size_t device = 0; device < found.size(); ++device) {
      for (const Value value : values) {
        found[device].push_back(value->opcode == kParameter
                                    ? arguments[device][value->get<Axis>().value]
                                    : known.at(value.instruction)[device][value.index]);
      }
    }
    return found;
  };
  for (const auto& instruction : computation.instructions) {
    if (instruction->opcode == kParameter) continue;
    KILN_ASSIGN_OR_RETURN(known[instruction.get()],
                          EvaluateTogether(*instruction, look_up(instruction->operands)));
  }
  return look_up(computation.results);
}

PerDevice DivideArguments(const Module& module, LiteralSpan arguments) {
  PerDevice parts(module.partition_count);
  for (int64_t device = 0; device < module.partition_count; ++device) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Shape& whole = arguments[i].shape();
      Literal& part = parts[device].emplace_back(module.entry->parameters[i]->shape());
      for (int64_t element = 0; element < part.shape().element_count(); ++element) {
        part.SetDouble(element, 77);
      }
      ForEachElement(whole, module.parameter_shardings[i], device, [&](int64_t in_part, int64_t in_whole) {
        std::memcpy(part.mutable_data() + in_part, &arguments[i].bytes()[in_whole], ByteWidth(whole.type));
      });
    }
  }
  return parts;
}

absl::StatusOr<Literals> JoinResults(const Module& module, const PerDevice& parts, const Shapes& shapes) {
  Literals results;
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::byte* const whole = results.emplace_back(shapes[i]).mutable_data();
    std::vector<bool> is_known(shapes[i].byte_size());
    bool copies_agree = true;
    for (int64_t device = 0; device < module.partition_count; ++device) {
      ForEachElement(shapes[i], module.result_shardings[i], device, [&](int64_t in_part, int64_t in_whole) {
        const auto element = parts[device][i].bytes().subspan(in_part, ByteWidth(shapes[i].type));
        copies_agree &= !is_known[in_whole] || std::equal(element.begin(), element.end(), whole + in_whole);
        std::ranges::copy(element, whole + in_whole);
        is_known[in_whole] = true;
      });
    }
    KILN_REQUIRE(copies_agree, "the copies of result ", i, " differ");
  }
  return results;
}

}  // namespace kiln
