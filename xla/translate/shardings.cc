#include "xla/translate/shardings.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/strip.h"
#include "xla/base/status.h"
#include "xla/hlo/shape_inference.h"
#include "xla/hlo/text/shardings.h"

namespace kiln {
namespace {

using vhlo::Attribute;
using Kind = Placement::Kind;

// The reader makes each of Shardy's attributes an array of its fields.
enum MeshField : uint8_t { kMeshAxes, kMeshDevices };
enum ShardingField : uint8_t { kMesh, kDimensions, kReplicated, kUnreduced, kReduction };
enum DimensionField : uint8_t { kAxes, kIsClosed };

// An attribute holds one sharding, or a list of one for each result.
const Attribute& ShardyAttribute(const vhlo::NamedAttributes& attributes, size_t index) {
  const Attribute& attribute = attributes.Get("sdy.sharding");
  return attribute.elements.size() == 1 ? attribute[0][index] : attribute;
}

int64_t CostOf(const Sharding& sharding) {
  return static_cast<int64_t>(sizeof(Sharding::Dimension) * sharding.dimensions.size() +
                              sizeof(int64_t) * sharding.devices.size());
}

bool IsGspmdAnnotation(std::string_view target) {
  return target == "Sharding" || target == "SPMDFullToShardShape" || target == "SPMDShardToFullShape";
}

// Moves the manual axes of `whole`, which are its major ones, out of the sharding inside.
absl::StatusOr<Placement> Boundary(Kind kind, const Sharding& whole, MeshAxes manual_axes) {
  Placement boundary{kind, whole, Sharding::Replicated(std::ssize(whole.dimensions)), std::move(manual_axes)};
  boundary.manual.devices = whole.devices;
  const auto split = [&](MeshAxes& inside, MeshAxes& manual) {
    for (MeshAxis axis : std::exchange(inside, {})) {
      // A merged axis may be partly manual. Each turn takes off its major digit.
      while (axis.size > 1) {
        int64_t stride = axis.stride;
        for (const MeshAxis& other : boundary.manual_axes) {
          for (const int64_t cut : {other.stride, other.end()}) {
            if (cut < axis.end() && axis.end() % cut == 0) stride = std::max(stride, cut);
          }
        }
        const MeshAxis digit{stride, axis.end() / stride};
        Append(AreIndependent({digit}, boundary.manual_axes) ? inside : manual, digit);
        axis.size /= digit.size;
      }
    }
  };
  for (size_t i = 0; i < whole.dimensions.size(); ++i) {
    MeshAxes &inside = boundary.sharding.dimensions[i].axes, &manual = boundary.manual.dimensions[i].axes;
    split(inside, manual);
    KILN_REQUIRE(Concatenated(manual, inside) == whole.dimensions[i].axes,
                 "a dimension's manual axes must come first");
  }
  split(boundary.sharding.unreduced, boundary.manual.unreduced);
  MeshAxes ignored;
  split(boundary.sharding.replicated, ignored);
  return boundary;
}

}  // namespace

const Attribute& ShardingImporter::Resolve(const Attribute& mesh) const {
  const auto found =
      mesh.kind == Attribute::Kind::kString ? definitions_.find(mesh.String()) : definitions_.end();
  return found != definitions_.end() ? *found->second : mesh;
}

absl::StatusOr<const ShardingImporter::Mesh*> ShardingImporter::ReadMesh(const Attribute& reference) {
  const Attribute& definition = Resolve(reference);
  if (const auto found = meshes_.find(&definition); found != meshes_.end()) return &found->second;
  KILN_REQUIRE(definition.kind == Attribute::Kind::kArray, "a sharding refers to a mesh that is not defined");
  KILN_RETURN_IF_ERROR(budget_.Spend(definition.weight));
  Mesh mesh;
  int64_t stride = 1;
  for (const Attribute* entry : std::views::reverse(definition[kMeshAxes].elements)) {
    const MeshAxis axis{stride, (*entry)[1].Integer()};
    KILN_REQUIRE(axis.size > 0 && module_.partition_count / stride % axis.size == 0,
                 "a mesh does not fit the program's ", module_.partition_count, " partitions");
    mesh.axes[(*entry)[0].String()] = axis;
    if (axis.size > 1 && !std::ranges::count(module_.named_axes, axis)) module_.named_axes.push_back(axis);
    stride = axis.end();
  }
  for (const Attribute* device : definition[kMeshDevices].elements) mesh.devices.push_back(device->Integer());
  if (std::ranges::is_sorted(mesh.devices)) mesh.devices.clear();
  return &(meshes_[&definition] = std::move(mesh));
}

absl::StatusOr<Sharding> ShardingImporter::ReadShardy(const Attribute& attribute, int64_t rank) {
  // One that names a single device has no dimensions.
  if (attribute[kDimensions].elements.empty() && rank > 0) return Sharding::Replicated(rank);
  if (const auto found = shardy_.find(&attribute); found != shardy_.end()) return found->second;
  if (attribute[kReduction]) return Unimplemented("only sums can be left unreduced");
  KILN_RETURN_IF_ERROR(budget_.Spend(attribute.weight));
  KILN_ASSIGN_OR_RETURN(const Mesh* const mesh, ReadMesh(attribute[kMesh]));
  const auto read_axes = [&](const Attribute& list, MeshAxes& axes) -> absl::Status {
    for (const Attribute* reference : list.elements) {
      const std::string_view name = (*reference)[0].String();
      const auto found = mesh->axes.find(name);
      KILN_REQUIRE(found != mesh->axes.end(), "its mesh has no axis '", name, "'");
      MeshAxis axis = found->second;
      if (const Dimensions part = (*reference)[1].Integers(); part.size() == 2) {
        const int64_t major = part[0], size = part[1];
        KILN_REQUIRE(major > 0 && size > 0 && axis.size % major == 0 && axis.size / major % size == 0,
                     "a part of an axis must divide it");
        axis = {axis.end() / major / size, size};
      }
      KILN_REQUIRE(AreIndependent(axes, {axis}), "a sharding uses an axis twice");
      Append(axes, axis);
    }
    return absl::OkStatus();
  };
  Sharding sharding{.devices = mesh->devices};
  for (const Attribute* dimension : attribute[kDimensions].elements) {
    sharding.dimensions.push_back({.is_open = (*dimension)[kIsClosed].Integer() == 0});
    KILN_RETURN_IF_ERROR(read_axes((*dimension)[kAxes], sharding.dimensions.back().axes));
  }
  KILN_RETURN_IF_ERROR(read_axes(attribute[kReplicated], sharding.replicated));
  KILN_RETURN_IF_ERROR(read_axes(attribute[kUnreduced], sharding.unreduced));
  // Axes that overlap would make their sizes' products overflow.
  KILN_RETURN_IF_ERROR(sharding.Check(rank, module_.partition_count));
  return shardy_[&attribute] = sharding;
}

absl::StatusOr<const text::XlaSharding*> ShardingImporter::ReadGspmd(const vhlo::NamedAttributes& attributes,
                                                                     size_t index) {
  const Attribute& written = attributes.Get("mhlo.sharding");
  std::vector<text::XlaSharding>& shardings = gspmd_[&written];
  if (shardings.empty() && written.String().empty()) shardings.push_back({.is_unknown = true});
  if (shardings.empty()) {
    text::Scanner scanner(written.String(), "mhlo.sharding");
    std::vector<text::XlaSharding> parsed = text::ParseXlaShardings(scanner);
    KILN_RETURN_IF_ERROR(scanner.status());
    for (const text::XlaSharding& sharding : parsed) {
      if (!sharding.tiled) continue;
      KILN_REQUIRE(std::ssize(sharding.tiled->devices) == module_.partition_count,
                   "a sharding must list each of the ", module_.partition_count, " devices once");
      KILN_RETURN_IF_ERROR(budget_.Spend(module_.partition_count * int64_t{sizeof(int64_t)}));
    }
    shardings = std::move(parsed);
  }
  return &shardings[std::min(index, shardings.size() - 1)];
}

absl::StatusOr<Sharding> ShardingImporter::Convert(const text::XlaSharding& written, int64_t rank) {
  if (const auto found = converted_.find({&written, rank}); found != converted_.end()) return found->second;
  KILN_ASSIGN_OR_RETURN(const Sharding sharding, written.For(rank));
  return converted_[{&written, rank}] = sharding;
}

absl::StatusOr<Sharding> ShardingImporter::Read(const vhlo::NamedAttributes& attributes, size_t index,
                                                int64_t rank) {
  Sharding sharding;
  if (const Attribute& shardy = ShardyAttribute(attributes, index)) {
    KILN_ASSIGN_OR_RETURN(sharding, ReadShardy(shardy, rank));
  } else {
    KILN_ASSIGN_OR_RETURN(const text::XlaSharding* const gspmd, ReadGspmd(attributes, index));
    KILN_ASSIGN_OR_RETURN(sharding, Convert(*gspmd, rank));
  }
  KILN_RETURN_IF_ERROR(budget_.Spend(CostOf(sharding)));
  return sharding;
}

absl::StatusOr<int64_t> ShardingImporter::OnlyDevice(const vhlo::NamedAttributes& attributes) {
  if (const Attribute& shardy = ShardyAttribute(attributes, 0)) {
    const Attribute &mesh = Resolve(shardy[kMesh]), &devices = mesh[kMeshDevices];
    return mesh[kMeshAxes].elements.empty() && devices.elements.size() == 1 ? devices[0].Integer() : -1;
  }
  KILN_ASSIGN_OR_RETURN(const text::XlaSharding* const gspmd, ReadGspmd(attributes, 0));
  return gspmd->only_device;
}

absl::StatusOr<Value> ShardingImporter::Place(Builder& builder, Value value, Placement placement) {
  KILN_RETURN_IF_ERROR(budget_.Spend(CostOf(placement.sharding) + CostOf(placement.manual)));
  Instruction shard{Opcode::kShard, {}, {value}, std::move(placement)};
  KILN_ASSIGN_OR_RETURN(shard.shapes, InferShapes(shard));
  return builder.Add(std::move(shard))->result();
}

absl::Status ShardingImporter::Constrain(Builder& builder, const vhlo::NamedAttributes& attributes,
                                         absl::Span<Value> values) {
  if (!attributes.Get("sdy.sharding") && !attributes.Get("mhlo.sharding")) return absl::OkStatus();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].type() == ElementType::kToken) continue;
    KILN_ASSIGN_OR_RETURN(Sharding sharding, Read(attributes, i, values[i].shape().rank()));
    KILN_ASSIGN_OR_RETURN(values[i], Place(builder, values[i], {.sharding = std::move(sharding)}));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> ShardingImporter::Cross(Builder& builder, const vhlo::Operation& manual, Kind kind,
                                               ValueSpan values) {
  const bool enters = kind == Kind::kEnterManual;
  const Attribute& shardings = manual.Get(enters ? "in_shardings" : "out_shardings")[0];
  const Attribute& names = manual.Get("manual_axes")[0];
  KILN_REQUIRE(shardings.elements.size() == values.size(), "it needs a sharding for each operand and result");
  Values crossed;
  for (Value value : values) {
    const Attribute& attribute = shardings[crossed.size()];
    KILN_ASSIGN_OR_RETURN(const Sharding whole, ReadShardy(attribute, value.shape().rank()));
    KILN_ASSIGN_OR_RETURN(const Mesh* const mesh, ReadMesh(attribute[kMesh]));
    KILN_RETURN_IF_ERROR(budget_.Spend(names.weight));
    MeshAxes manual_axes;
    for (const Attribute* name : names.elements) {
      if (const auto axis = mesh->axes.find(name->String()); axis != mesh->axes.end()) {
        KILN_REQUIRE(AreIndependent(manual_axes, {axis->second}), "it lists a manual axis twice");
        Append(manual_axes, axis->second);
      }
    }
    KILN_ASSIGN_OR_RETURN(Placement boundary, Boundary(kind, whole, std::move(manual_axes)));
    if (enters) {
      KILN_ASSIGN_OR_RETURN(value, Place(builder, value, {.sharding = whole}));
    }
    KILN_ASSIGN_OR_RETURN(crossed.emplace_back(), Place(builder, value, std::move(boundary)));
  }
  return crossed;
}

// A manual computation is entered by Sharding(divided) and SPMDFullToShardShape(manual), and left by
// Sharding(manual) and SPMDShardToFullShape(divided).
absl::StatusOr<Values> ShardingImporter::TranslateGspmd(Translation& translation, std::string_view target) {
  KILN_RETURN_IF_ERROR(translation.Expect(1, 1));
  const Value operand = translation.draft.operands[0];
  KILN_ASSIGN_OR_RETURN(const text::XlaSharding* const written, ReadGspmd(translation.source, 0));
  KILN_ASSIGN_OR_RETURN(Sharding sharding, Convert(*written, operand.shape().rank()));
  if (std::string_view open = translation.source.String("backend_config");
      absl::ConsumePrefix(&open, "unspecified_dims=")) {
    for (const uint64_t dimension : text::Scanner(open, "").Integers("[", "]")) {
      if (dimension < sharding.dimensions.size()) sharding.dimensions[dimension].is_open = true;
    }
  }
  const MeshAxes manual_axes = written->is_manual ? MeshAxes{{1, module_.partition_count}} : written->manual;
  Placement placement{.sharding = sharding, .manual_axes = manual_axes};
  if (target != "Sharding") {
    const auto* before = std::get_if<Placement>(&operand->attributes);
    KILN_REQUIRE(before != nullptr, target, " must follow a Sharding");
    KILN_ASSIGN_OR_RETURN(placement, target == "SPMDFullToShardShape"
                                         ? Boundary(Kind::kEnterManual, before->sharding, manual_axes)
                                         : Boundary(Kind::kLeaveManual, sharding, before->manual_axes));
  }
  KILN_ASSIGN_OR_RETURN(const Value placed, Place(translation.builder, operand, std::move(placement)));
  return Values{placed};
}

absl::StatusOr<Values> ShardingImporter::TranslateConstraint(Translation& translation) {
  KILN_REQUIRE(translation.draft.operands.size() == 1, "it must have one operand");
  const vhlo::Operation& source = translation.source;
  const Value operand = translation.draft.operands[0];
  Placement constraint{.sharding = Sharding::Open(operand.shape().rank())};
  if (source.name == "sdy.sharding_group") {
    constraint.group = source.Integer("group_id");
  } else {
    KILN_ASSIGN_OR_RETURN(constraint.sharding, ReadShardy(source.Get("sharding"), operand.shape().rank()));
  }
  KILN_ASSIGN_OR_RETURN(const Value placed, Place(translation.builder, operand, std::move(constraint)));
  return Values{placed};
}

bool ShardingImporter::IsAnnotation(const vhlo::Operation& operation) {
  const std::string_view name = operation.name;
  if (name == "custom_call") return IsGspmdAnnotation(operation.String("call_target_name"));
  return name == "sdy.sharding_constraint" || name == "sdy.reshard" || name == "sdy.sharding_group";
}

absl::StatusOr<Values> ShardingImporter::Translate(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  return source.name == "custom_call" ? TranslateGspmd(translation, source.String("call_target_name"))
                                      : TranslateConstraint(translation);
}

}  // namespace kiln
