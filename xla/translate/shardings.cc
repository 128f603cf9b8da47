#include "xla/translate/shardings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "xla/base/status.h"
#include "xla/hlo/shape_inference.h"
#include "xla/hlo/text/shardings.h"

namespace kiln {
namespace {

using Kind = Placement::Kind;

// The reader makes each of Shardy's attributes an array of its fields.
enum MeshField : uint8_t { kMeshAxes, kMeshDevices };
enum ShardingField : uint8_t { kMesh, kDimensions, kReplicated, kUnreduced, kReduction };
enum DimensionField : uint8_t { kAxes, kIsClosed };

llvm::ArrayRef<mlir::Attribute> Elements(mlir::Attribute array) {
  const auto elements = llvm::dyn_cast_or_null<mlir::ArrayAttr>(array);
  return elements ? elements.getValue() : llvm::ArrayRef<mlir::Attribute>();
}

mlir::Attribute Field(mlir::Attribute array, size_t position) {
  return position < Elements(array).size() ? Elements(array)[position] : nullptr;
}

int64_t Number(mlir::Attribute attribute) {
  const auto integer = llvm::dyn_cast_or_null<mlir::IntegerAttr>(attribute);
  return integer ? integer.getValue().trySExtValue().value_or(0) : 0;
}

llvm::StringRef Text(mlir::Attribute attribute) {
  const auto text = llvm::dyn_cast_or_null<mlir::StringAttr>(attribute);
  return text ? text.getValue() : "";
}

// An attribute holds one sharding, or a list of one for each result.
mlir::Attribute ShardyAttribute(const VhloAttributes& attributes, size_t index) {
  const mlir::Attribute attribute = attributes.Get("sdy.sharding");
  return Elements(attribute).size() == 1 ? Field(Field(attribute, 0), index) : attribute;
}

absl::StatusOr<text::XlaSharding> GspmdAttribute(const VhloAttributes& attributes, size_t index) {
  const std::string_view written = attributes.String("mhlo.sharding");
  if (written.empty()) return text::XlaSharding{.is_unknown = true};
  text::Scanner scanner(written, "mhlo.sharding");
  const std::vector<text::XlaSharding> shardings = text::ParseXlaShardings(scanner);
  KILN_RETURN_IF_ERROR(scanner.status());
  return shardings[std::min(index, shardings.size() - 1)];
}

absl::StatusOr<Value> Place(Builder& builder, Value value, Placement placement) {
  Instruction shard{Opcode::kShard, {}, {value}, std::move(placement)};
  KILN_ASSIGN_OR_RETURN(shard.shapes, InferShapes(shard));
  return builder.Add(std::move(shard))->result();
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

mlir::Attribute ShardingImporter::Resolve(mlir::Attribute mesh) const {
  const auto symbol = llvm::dyn_cast_or_null<mlir::FlatSymbolRefAttr>(mesh);
  return symbol ? meshes_.lookup(symbol.getValue()) : mesh;
}

absl::StatusOr<ShardingImporter::Mesh> ShardingImporter::ReadMesh(mlir::Attribute reference) {
  const mlir::Attribute definition = Resolve(reference);
  KILN_REQUIRE(definition != nullptr, "a sharding refers to a mesh that is not defined");
  Mesh mesh;
  int64_t stride = 1;
  for (const mlir::Attribute entry : llvm::reverse(Elements(Field(definition, kMeshAxes)))) {
    const MeshAxis axis{stride, Number(Field(entry, 1))};
    KILN_REQUIRE(axis.size > 0 && module_.partition_count / stride % axis.size == 0,
                 "a mesh does not fit the program's ", module_.partition_count, " partitions");
    mesh.axes[Text(Field(entry, 0))] = axis;
    if (axis.size > 1 && !std::ranges::count(module_.named_axes, axis)) module_.named_axes.push_back(axis);
    stride = axis.end();
  }
  const Dimensions devices = IntegersOf(Field(definition, kMeshDevices));
  if (!std::ranges::is_sorted(devices)) mesh.devices.assign(devices.begin(), devices.end());
  return mesh;
}

absl::StatusOr<Sharding> ShardingImporter::ReadShardy(mlir::Attribute attribute, int64_t rank) {
  // One that names a single device has no dimensions.
  if (Elements(Field(attribute, kDimensions)).empty() && rank > 0) return Sharding::Replicated(rank);
  if (const auto found = known_.find(attribute); found != known_.end()) return found->second;
  if (Field(attribute, kReduction)) return Unimplemented("only sums can be left unreduced");
  KILN_ASSIGN_OR_RETURN(const Mesh mesh, ReadMesh(Field(attribute, kMesh)));
  const auto read_axes = [&](mlir::Attribute list, MeshAxes& axes) -> absl::Status {
    for (const mlir::Attribute reference : Elements(list)) {
      const auto found = mesh.axes.find(Text(Field(reference, 0)));
      KILN_REQUIRE(found != mesh.axes.end(), "its mesh has no axis '", Text(Field(reference, 0)).str(), "'");
      MeshAxis axis = found->second;
      if (const Dimensions part = IntegersOf(Field(reference, 1)); part.size() == 2) {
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
  Sharding sharding{.devices = mesh.devices};
  for (const mlir::Attribute dimension : Elements(Field(attribute, kDimensions))) {
    sharding.dimensions.push_back({.is_open = Number(Field(dimension, kIsClosed)) == 0});
    KILN_RETURN_IF_ERROR(read_axes(Field(dimension, kAxes), sharding.dimensions.back().axes));
  }
  KILN_RETURN_IF_ERROR(read_axes(Field(attribute, kReplicated), sharding.replicated));
  KILN_RETURN_IF_ERROR(read_axes(Field(attribute, kUnreduced), sharding.unreduced));
  return known_[attribute] = sharding;
}

absl::StatusOr<Sharding> ShardingImporter::Read(const VhloAttributes& attributes, size_t index,
                                                int64_t rank) {
  if (const mlir::Attribute shardy = ShardyAttribute(attributes, index)) return ReadShardy(shardy, rank);
  KILN_ASSIGN_OR_RETURN(const text::XlaSharding gspmd, GspmdAttribute(attributes, index));
  return gspmd.For(rank);
}

int64_t ShardingImporter::OnlyDevice(const VhloAttributes& attributes) const {
  if (const mlir::Attribute shardy = ShardyAttribute(attributes, 0)) {
    const mlir::Attribute mesh = Resolve(Field(shardy, kMesh));
    const Dimensions devices = IntegersOf(Field(mesh, kMeshDevices));
    return Elements(Field(mesh, kMeshAxes)).empty() && devices.size() == 1 ? devices[0] : -1;
  }
  return GspmdAttribute(attributes, 0).value_or(text::XlaSharding()).only_device;
}

absl::Status ShardingImporter::Constrain(Builder& builder, const VhloAttributes& attributes,
                                         absl::Span<Value> values) {
  if (!attributes.Get("sdy.sharding") && !attributes.Get("mhlo.sharding")) return absl::OkStatus();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].type() == ElementType::kToken) continue;
    KILN_ASSIGN_OR_RETURN(Sharding sharding, Read(attributes, i, values[i].shape().rank()));
    KILN_ASSIGN_OR_RETURN(values[i], Place(builder, values[i], {.sharding = std::move(sharding)}));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> ShardingImporter::Cross(Builder& builder, const VhloOperation& manual, Kind kind,
                                               ValueSpan values) {
  const bool enters = kind == Kind::kEnterManual;
  const mlir::Attribute shardings = Field(manual.Get(enters ? "in_shardings" : "out_shardings"), 0);
  KILN_REQUIRE(Elements(shardings).size() == values.size(),
               "it needs a sharding for each operand and result");
  Values crossed;
  for (Value value : values) {
    const mlir::Attribute attribute = Field(shardings, crossed.size());
    KILN_ASSIGN_OR_RETURN(const Sharding whole, ReadShardy(attribute, value.shape().rank()));
    KILN_ASSIGN_OR_RETURN(const Mesh mesh, ReadMesh(Field(attribute, kMesh)));
    MeshAxes manual_axes;
    for (const mlir::Attribute name : Elements(Field(manual.Get("manual_axes"), 0))) {
      if (const auto axis = mesh.axes.find(Text(name)); axis != mesh.axes.end()) {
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
  KILN_ASSIGN_OR_RETURN(const text::XlaSharding written, GspmdAttribute(translation.source, 0));
  KILN_ASSIGN_OR_RETURN(Sharding sharding, written.For(operand.shape().rank()));
  if (std::string_view open = translation.source.String("backend_config");
      absl::ConsumePrefix(&open, "unspecified_dims=")) {
    for (const uint64_t dimension : text::Scanner(open, "").Integers("[", "]")) {
      if (dimension < sharding.dimensions.size()) sharding.dimensions[dimension].is_open = true;
    }
  }
  const MeshAxes manual_axes = written.is_manual ? MeshAxes{{1, module_.partition_count}} : written.manual;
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
  const VhloOperation& source = translation.source;
  const Value operand = translation.draft.operands[0];
  Placement constraint{.sharding = Sharding::Open(operand.shape().rank())};
  if (source.name() == "sdy.sharding_group") {
    constraint.group = source.Integer("group_id");
  } else {
    KILN_ASSIGN_OR_RETURN(constraint.sharding, ReadShardy(source.Get("sharding"), operand.shape().rank()));
  }
  KILN_ASSIGN_OR_RETURN(const Value placed, Place(translation.builder, operand, std::move(constraint)));
  return Values{placed};
}

std::optional<absl::StatusOr<Values>> ShardingImporter::Translate(Translation& translation) {
  const std::string_view name = translation.source.name();
  if (name == "sdy.sharding_constraint" || name == "sdy.reshard" || name == "sdy.sharding_group") {
    return TranslateConstraint(translation);
  }
  const std::string_view target = translation.source.String("call_target_name");
  if (target == "Sharding" || target == "SPMDFullToShardShape" || target == "SPMDShardToFullShape") {
    return TranslateGspmd(translation, target);
  }
  return std::nullopt;
}

}  // namespace kiln
