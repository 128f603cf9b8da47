// Operations that span several devices.
#include <algorithm>

#include "xla/hlo/shape_rules.h"

namespace kiln::shape_rules {
namespace {

using enum Opcode;

absl::Status CheckGroups(Opcode opcode, const DeviceGroups& groups) {
  const bool has_pairs = opcode == kCollectivePermute;
  KILN_REQUIRE(has_pairs || !groups.empty(), "needs at least one group of devices");
  const bool needs_equal_sizes = opcode != kAllReduce && opcode != kCollectiveBroadcast;
  std::vector<int64_t> members[2];  // Sources and targets are counted apart.
  for (const std::vector<int64_t>& group : groups) {
    KILN_REQUIRE(!has_pairs || group.size() == 2, "needs pairs of a source and a target");
    KILN_REQUIRE(!group.empty(), "has an empty group of devices");
    KILN_REQUIRE(!needs_equal_sizes || group.size() == groups.front().size(), "needs groups of one size");
    for (size_t i = 0; i < group.size(); ++i) members[has_pairs ? i : 0].push_back(group[i]);
  }
  for (std::vector<int64_t>& devices : members) {
    std::ranges::sort(devices);
    const auto repeated = std::ranges::adjacent_find(devices);
    KILN_REQUIRE(repeated == devices.end(), "lists device ", *repeated, " twice");
  }
  return absl::OkStatus();
}

Inferred RaggedAllToAll(ValueSpan operands, int64_t group_size) {
  const Shape& input = operands[0].shape();
  const Shape& output = operands[1].shape();
  KILN_REQUIRE(input.rank() > 0 && output.rank() > 0 && input.type == output.type &&
                   DimensionSpan(input.dimensions).subspan(1) == DimensionSpan(output.dimensions).subspan(1),
               "the input ", input, " and the output ", output, " must have rows of one shape");
  const Shape& offsets = operands[2].shape();
  KILN_REQUIRE(IsInteger(offsets.type) && offsets.rank() == 1 && offsets.dimensions[0] % group_size == 0,
               "the offsets ", offsets, " must be a vector with equally many integers for each of ",
               group_size, " devices");
  for (const Value other : operands.subspan(3)) {
    KILN_RETURN_IF_ERROR(CheckShape("each list of offsets and sizes", other.shape(), offsets));
  }
  return Shapes{output};
}

Inferred Communicate(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const auto& [groups, dimension] = instruction.get<Collective>();
  KILN_RETURN_IF_ERROR(CheckGroups(opcode, groups));
  KILN_REQUIRE(!instruction.operands.empty(), "needs at least one operand");
  const int64_t group_size = groups.empty() ? 0 : std::ssize(groups.front());
  if (opcode == kRaggedAllToAll) return RaggedAllToAll(instruction.operands, group_size);
  Shapes shapes = ShapesOf(instruction.operands);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!instruction.regions.empty()) {
      KILN_RETURN_IF_ERROR(CheckCombiner(*instruction.regions[0], {instruction.operands[i]}));
    }
    if (opcode != kAllGather && opcode != kReduceScatter && opcode != kAllToAll) continue;
    KILN_RETURN_IF_ERROR(CheckAxes("the dimension", {dimension}, shapes[i].rank()));
    int64_t& size = shapes[i].dimensions[dimension];
    if (opcode == kAllGather) {
      size = size > kMaxElementCount / group_size ? kTooLarge : size * group_size;
      continue;
    }
    KILN_REQUIRE(size % group_size == 0, "cannot divide dimension ", dimension, " of ", shapes[i], " among ",
                 group_size, " devices");
    if (opcode == kReduceScatter) size /= group_size;
  }
  return shapes;
}

Inferred DeviceNumber(const Instruction&) { return Shapes{Shape{ElementType::kU32}}; }

Inferred Shard(const Instruction& instruction) {
  const auto& placement = instruction.get<Placement>();
  Shape shape = instruction.operands[0].shape();
  KILN_REQUIRE(std::ssize(placement.sharding.dimensions) == shape.rank(), "its sharding does not fit ",
               shape);
  if (placement.kind == Placement::Kind::kConstraint) return Shapes{shape};
  KILN_REQUIRE(std::ssize(placement.manual.dimensions) == shape.rank(), "its manual axes do not fit ", shape);
  for (int64_t i = 0; i < shape.rank(); ++i) {
    int64_t& size = shape.dimensions[i];
    for (const MeshAxis& axis : placement.manual.dimensions[i].axes) {
      KILN_REQUIRE(axis.size > 0, "an axis of a mesh has size ", axis.size);
      if (placement.kind == Placement::Kind::kLeaveManual) {
        size = size > kMaxElementCount / axis.size ? kTooLarge : size * axis.size;
        continue;
      }
      KILN_REQUIRE(size % axis.size == 0, "the manual axes do not divide dimension ", i, " of ",
                   instruction.operands[0].shape());
      size /= axis.size;
    }
  }
  return Shapes{shape};
}

}  // namespace

Rule DeviceRule(Opcode opcode) {
  switch (opcode) {
    case kDeviceNumber: return DeviceNumber;
    case kShard: return Shard;
    default: return IsCollective(opcode) ? Communicate : nullptr;
  }
}

}  // namespace kiln::shape_rules
