// StableHLO numbers the members of a group in four ways. All become the devices' positions in the program.
#include "xla/translate/collectives.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "xla/base/status.h"
#include "xla/hlo/collectives.h"
#include "xla/hlo/shape_inference.h"

namespace kiln {
namespace {

using enum Opcode;

// The rows of a matrix, without the -1 that pads short ones.
absl::StatusOr<DeviceGroups> RowsOf(const vhlo::Attribute& attribute, const Module& module) {
  KILN_ASSIGN_OR_RETURN(const Literal matrix, attribute.ExpandedLiteral());
  const Shape& shape = matrix.shape();
  if (shape.element_count() == 0) return DeviceGroups();
  KILN_REQUIRE(shape.rank() == 2 && IsInteger(shape.type), "its groups must be a matrix of integers");
  KILN_REQUIRE(std::ranges::max(shape.dimensions) <= module.device_count(), "its groups ", shape,
               " are too many or too large for ", module.device_count(), " devices");
  DeviceGroups rows(shape.dimensions[0]);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    const int64_t number = matrix.GetInteger(i);
    KILN_REQUIRE(number >= -1 && number < module.device_count(), "there is no device ", number);
    if (number >= 0) rows[i / shape.dimensions[1]].push_back(number);
  }
  return rows;
}

absl::StatusOr<DeviceGroups> GroupsOf(const vhlo::NamedAttributes& source, Opcode opcode,
                                      const Module& module) {
  const bool has_pairs = opcode == kCollectivePermute;
  KILN_ASSIGN_OR_RETURN(DeviceGroups rows,
                        RowsOf(source.Get(has_pairs ? "source_target_pairs" : "replica_groups"), module));
  const bool has_channel = source.Integer("channel_id") > 0;
  const bool lists_devices = source.Flag("use_global_device_ids");
  const bool lists_partitions =
      has_channel && opcode != kAllReduce && opcode != kAllGather && opcode != kReduceScatter;
  if (rows.empty() && !has_pairs) {
    const Dimensions all = Sequence(lists_devices      ? module.device_count()
                                    : lists_partitions ? module.partition_count
                                                       : module.replica_count);
    rows.emplace_back(all.begin(), all.end());
  }
  if (lists_devices) return rows;
  size_t listed = 0;
  for (const std::vector<int64_t>& row : rows) listed += std::max<size_t>(row.size(), 1);
  const int64_t members = lists_partitions ? module.partition_count : module.replica_count;
  KILN_REQUIRE(listed <= (has_pairs ? 2 : 1) * members, "its groups have too many members");
  if (lists_partitions) return InEachReplica(rows, module);
  // They list replicas. With a channel, each group takes in every partition.
  DeviceGroups groups;
  for (const std::vector<int64_t>& replicas : rows) {
    for (int64_t partition = 0; partition < module.partition_count; ++partition) {
      if (partition == 0 || !has_channel) groups.emplace_back();
      for (const int64_t replica : replicas) {
        groups.back().push_back(replica * module.partition_count + partition);
      }
    }
  }
  return groups;
}

int64_t CostOf(const DeviceGroups& groups) {
  size_t bytes = 0;
  for (const std::vector<int64_t>& group : groups) bytes += sizeof group + sizeof(int64_t) * group.size();
  return static_cast<int64_t>(bytes);
}

// Each operand gets an instruction of its own, so that each can be partitioned further in its own way.
absl::StatusOr<Values> Communicate(Translation& translation, Opcode opcode, std::string_view dimension = "") {
  const vhlo::Operation& source = translation.source;
  const Instruction& draft = translation.draft;
  KILN_RETURN_IF_ERROR(translation.Expect(draft.shapes.size(), draft.shapes.size()));
  Collective collective{.dimension = source.Integer(dimension)};
  KILN_ASSIGN_OR_RETURN(collective.groups, GroupsOf(source, opcode, translation.module));
  KILN_RETURN_IF_ERROR(translation.budget.Spend(CostOf(collective.groups)));
  Values results;
  for (size_t i = 0; i < draft.shapes.size(); ++i) {
    KILN_RETURN_IF_ERROR(translation.budget.Spend(CostOf(collective.groups) + translation.region_cost));
    Instruction single{opcode,
                       {draft.shapes[i]},
                       {translation.Convert(draft.operands[i], draft.shapes[i].type)},
                       collective};
    for (const std::shared_ptr<Computation>& region : draft.regions) {
      single.regions.push_back(region->Clone());
    }
    if (opcode != kAllToAll) {
      results.push_back(translation.builder.Add(std::move(single))->result());
      continue;
    }
    const int64_t joined = source.Integer("concat_dimension");
    KILN_RETURN_IF_ERROR(InferShapes(single).status());
    KILN_REQUIRE(joined >= 0 && joined < single.operands[0].shape().rank(), "its operand has no dimension ",
                 joined);
    results.push_back(
        AllToAll(translation.builder, single.operands[0], collective.dimension, joined, collective.groups));
  }
  return results;
}

}  // namespace

std::optional<absl::StatusOr<Values>> TranslateCollective(Translation& translation) {
  const std::string_view name = translation.source.name;
  if (name == "all_reduce") return Communicate(translation, kAllReduce);
  if (name == "all_gather") return Communicate(translation, kAllGather, "all_gather_dim");
  if (name == "reduce_scatter") return Communicate(translation, kReduceScatter, "scatter_dimension");
  if (name == "all_to_all") return Communicate(translation, kAllToAll, "split_dimension");
  if (name == "collective_permute") return Communicate(translation, kCollectivePermute);
  if (name == "collective_broadcast") return Communicate(translation, kCollectiveBroadcast);
  if (name == "partition_id") return Values{PartitionNumber(translation.builder, translation.module)};
  if (name == "replica_id") return Values{ReplicaNumber(translation.builder, translation.module)};
  if (name != "cross-replica-sum" || !translation.Expect(1, 1).ok() ||
      translation.draft.shape().type == ElementType::kToken) {
    return std::nullopt;
  }
  translation.draft.regions = {BinaryRegion(kAdd, translation.draft.shape().type)};
  return Communicate(translation, kAllReduce);
}

absl::StatusOr<Values> TranslateRaggedAllToAll(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  const vhlo::NamedAttributes attributes =
      source.Dictionary(source.Get("mhlo.backend_config") ? "mhlo.backend_config" : "backend_config");
  KILN_ASSIGN_OR_RETURN(DeviceGroups groups, GroupsOf(attributes, kRaggedAllToAll, translation.module));
  KILN_RETURN_IF_ERROR(translation.budget.Spend(CostOf(groups)));
  return translation.Finish(kRaggedAllToAll, Collective{std::move(groups)});
}

}  // namespace kiln
