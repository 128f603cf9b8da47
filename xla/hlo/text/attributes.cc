#include "xla/hlo/text/attributes.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "xla/hlo/text/forms.h"
#include "xla/hlo/text/shardings.h"

namespace kiln::text {
namespace {

// The instruction that the attributes belong to.
struct Site {
  Opcode opcode;
  const Tree& result;
  const Tree& operands;
};

// Each Describe lists the fields of one kind of attributes, for a FieldReader or a FieldWriter.

void Describe(auto&, const Site&, std::monostate&) {}
void Describe(auto&, const Site&, Literal&) {}  // It stands in place of the operands.

void Describe(auto& fields, const Site& site, Axis& axis) {
  if (site.opcode == Opcode::kIota) fields.Required("iota_dimension", axis.value);
  if (site.opcode == Opcode::kConcatenate) fields.Required("dimensions", axis.value, OneDimensionForm{});
}

void Describe(auto& fields, const Site&, Axes& axes) { fields.Required("dimensions", axes.values); }

void Describe(auto& fields, const Site&, Comparison& comparison) {
  static constexpr std::string_view kDirections[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
  static constexpr std::string_view kTypes[] = {"FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"};
  fields.Required("direction", comparison.direction, WordForm{kDirections});
  int type = comparison.total_order ? 1 : 0;
  fields.Optional("type", type, 0, WordForm{kTypes});
  comparison.total_order = type == 1;
}

void Describe(auto& fields, const Site&, ReducedPrecision& precision) {
  fields.Required("exponent_bits", precision.exponent_bits);
  fields.Required("mantissa_bits", precision.mantissa_bits);
}

void Describe(auto& fields, const Site&, SliceBounds& bounds) {
  fields.Required("slice", bounds, SliceForm{});
}

void Describe(auto& fields, const Site&, Padding& padding) {
  fields.Optional("padding", padding, {}, PaddingForm{});
}

void Describe(auto& fields, const Site& site, Indexing& indexing) {
  const bool gathers = site.opcode == Opcode::kGather;
  fields.Required(gathers ? "offset_dims" : "update_window_dims", indexing.window_dimensions);
  fields.Required(gathers ? "collapsed_slice_dims" : "inserted_window_dims", indexing.collapsed_dimensions);
  fields.Required(gathers ? "start_index_map" : "scatter_dims_to_operand_dims", indexing.start_dimensions);
  fields.Optional(gathers ? "operand_batching_dims" : "input_batching_dims",
                  indexing.operand_batch_dimensions);
  fields.Optional(gathers ? "start_indices_batching_dims" : "scatter_indices_batching_dims",
                  indexing.index_batch_dimensions);
  fields.Required("index_vector_dim", indexing.index_vector_dimension);
  if (gathers) fields.Required("slice_sizes", indexing.slice_sizes);
  fields.Optional("indices_are_sorted", indexing.indices_are_sorted);
  fields.Optional("unique_indices", indexing.unique_indices);
}

void Describe(auto& fields, const Site&, Window& window) {
  fields.Optional("window", window, {}, WindowForm{});
}

void Describe(auto& fields, const Site&, DotDimensions& dot) {
  fields.Optional("lhs_batch_dims", dot.lhs_batch);
  fields.Optional("lhs_contracting_dims", dot.lhs_contracting);
  fields.Optional("rhs_batch_dims", dot.rhs_batch);
  fields.Optional("rhs_contracting_dims", dot.rhs_contracting);
  fields.Optional("operand_precision", dot.highest_precision, false, PrecisionForm{});
  fields.Optional("algorithm", dot.algorithm, DotAlgorithm::kUnset, AlgorithmForm{});
}

void Describe(auto& fields, const Site& site, Convolution& convolution) {
  Describe(fields, site, convolution.window);
  fields.Required("dim_labels", convolution, LabelsForm{});
  fields.Optional("feature_group_count", convolution.feature_groups, 1);
  fields.Optional("batch_group_count", convolution.batch_groups, 1);
  fields.Optional("operand_precision", convolution.highest_precision, false, PrecisionForm{});
}

void Describe(auto& fields, const Site&, ScanOrder& order) {
  fields.Required("dimensions", order.dimension, OneDimensionForm{});
  fields.Optional("is_reverse", order.reverse);
}

void Describe(auto& fields, const Site&, SortOrder& order) {
  fields.Required("dimensions", order.dimension, OneDimensionForm{});
  fields.Optional("is_stable", order.is_stable);
}

void Describe(auto& fields, const Site&, TopK& top) {
  fields.Required("k", top.k);
  fields.Optional("largest", top.largest, true);
}

void Describe(auto& fields, const Site&, Fft& fft) {
  static constexpr std::string_view kKinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
  fields.Required("fft_type", fft.kind, WordForm{kKinds});
  fields.Required("fft_length", fft.lengths);
  fields.Optional("dimensions", fft.axes);
}

void Describe(auto& fields, const Site& site, Triangle& triangle) {
  static constexpr std::string_view kTransposes[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
  fields.Optional("lower", triangle.lower);
  if (site.opcode == Opcode::kCholesky) return;
  fields.Optional("left_side", triangle.left_side);
  fields.Optional("unit_diagonal", triangle.unit_diagonal);
  fields.Optional("transpose_a", triangle.transpose, Triangle::Transpose::kNone, WordForm{kTransposes});
}

void Describe(auto& fields, const Site&, RngAlgorithm& algorithm) {
  static constexpr std::string_view kAlgorithms[] = {"rng_default", "rng_three_fry", "rng_philox"};
  fields.Required("algorithm", algorithm, WordForm{kAlgorithms});
}

void Describe(auto& fields, const Site& site, Collective& collective) {
  using enum Opcode;
  const bool has_pairs = site.opcode == kCollectivePermute;
  fields.Required(has_pairs ? "source_target_pairs" : "replica_groups", collective.groups, GroupsForm{});
  if (site.opcode == kAllGather || site.opcode == kReduceScatter || site.opcode == kAllToAll) {
    fields.Required("dimensions", collective.dimension, OneDimensionForm{});
  }
}

void Describe(auto& fields, const Site&, Placement& placement) {
  static constexpr std::string_view kKinds[] = {"constraint", "enter_manual", "leave_manual"};
  fields.Optional("kind", placement.kind, Placement::Kind::kConstraint, WordForm{kKinds});
  fields.Required("axes", placement.sharding, ShardingForm{});
  fields.Optional("manual", placement.manual, {}, ShardingForm{});
  fields.Optional("manual_axes", placement.manual_axes, {}, MeshAxesForm{});
  fields.Optional("group", placement.group, -1);
}

void Describe(auto& fields, const Site& site, CustomCall& call) {
  static constexpr std::string_view kVersions[] = {
      "API_VERSION_UNSPECIFIED", "API_VERSION_ORIGINAL", "API_VERSION_STATUS_RETURNING",
      "API_VERSION_STATUS_RETURNING_UNIFIED", "API_VERSION_TYPED_FFI"};
  fields.Required("custom_call_target", call.target);
  fields.Optional("operand_layout_constraints", call.operand_layouts, {},
                  LayoutsForm{site.operands.LeafShapes()});
  fields.Optional("custom_call_has_side_effect", call.has_side_effect);
  fields.Optional("batch_rank", call.batch_rank);
  fields.Optional("only_device", call.only_device, -1);
  fields.Optional("output_to_operand_aliasing", call.aliases, {}, AliasesForm{site.result, site.operands});
  fields.Optional("api_version", call.api_version, 1, WordForm{kVersions});
  if (call.api_version == CustomCall().api_version) {
    fields.Optional("backend_config", call.attributes, {}, DictionaryForm{});
  } else {
    fields.Optional("backend_config", call.opaque, {}, OpaqueForm{});
  }
  call.result_layouts = site.result.LeafLayouts();
}

void Describe(auto& fields, SourceLocation& location) {
  fields.Optional("op_name", location.operation);
  fields.Optional("source_file", location.file);
  for (const auto& [name, number] :
       {std::pair("source_line", &location.line), {"source_column", &location.column}}) {
    int64_t wide = *number;
    fields.Optional(name, wide);
    *number = static_cast<int>(wide);
  }
}

struct DonorsForm {  // {(0, {}), (2, {})}
  const Tree& parameters;

  static std::string Print(const Dimensions& donors) {
    return absl::StrCat("{(", absl::StrJoin(donors, ", {}), ("), ", {})}");
  }
  void Parse(Scanner& scanner, Dimensions& donors) const {
    const LeafPaths paths(parameters);
    scanner.List("{", "}", [&] { donors.push_back(ParseOperandLeaf(scanner, parameters, paths)); });
  }
};

// XLA has no attribute for these, but passes on any that are listed as the front end's.
struct FrontEndForm {  // {result_memory_kinds="device,pinned_host",result_shardings="{[2@1]},{}"}
  static std::string Print(const Module& module) {
    FieldWriter fields(",");
    fields.Optional("result_memory_kinds", absl::StrJoin(module.result_memory_kinds, ","));
    const auto print = [](std::string* text, const Sharding& sharding) {
      *text += ShardingForm::Print(sharding);
    };
    fields.Optional("parameter_shardings", absl::StrJoin(module.parameter_shardings, ",", print));
    fields.Optional("result_shardings", absl::StrJoin(module.result_shardings, ",", print));
    if (module.is_partitioned) fields.Required("is_partitioned", std::string("true"));
    return fields.text().empty() ? "" : absl::StrCat("{", fields.text(), "}");
  }
  static void Parse(Scanner& scanner, Module& module) {
    FieldReader fields = FieldReader::Braced(scanner);
    fields.ReadIfPresent("result_memory_kinds",
                         [&] { module.result_memory_kinds = absl::StrSplit(scanner.String(), ','); });
    const auto read_shardings = [&](std::string_view name, std::vector<Sharding>& shardings) {
      fields.ReadIfPresent(name, [&] {
        scanner.List("\"", "\"", [&] { ShardingForm::Parse(scanner, shardings.emplace_back()); });
      });
    };
    read_shardings("parameter_shardings", module.parameter_shardings);
    read_shardings("result_shardings", module.result_shardings);
    module.is_partitioned = fields.Has("is_partitioned");
  }
};

void DescribeDevices(auto& fields, Module& module) {
  fields.Optional("replica_count", module.replica_count, 1);
  fields.Optional("num_partitions", module.partition_count, 1);
}

void Describe(auto& fields, const Tree& result, const Tree& parameters, Module& module) {
  Aliases aliases;
  Dimensions donors;
  for (const Donation& donation : std::exchange(module.donations, {})) {
    if (donation.result >= 0) aliases.emplace_back(donation.result, donation.parameter);
    if (donation.result < 0) donors.push_back(donation.parameter);
  }
  fields.Optional("input_output_alias", aliases, {}, AliasesForm{result, parameters});
  fields.Optional("buffer_donor", donors, {}, DonorsForm{parameters});
  for (const auto& [result_leaf, parameter] : aliases) module.donations.push_back({parameter, result_leaf});
  for (int64_t parameter : donors) module.donations.push_back({parameter});
}

template <size_t... indices>
Attributes BlankAttributes(size_t index, std::index_sequence<indices...>) {
  Attributes attributes;
  ((index == indices ? void(attributes.emplace<indices>()) : void()), ...);
  return attributes;
}

}  // namespace

void WriteAttributes(FieldWriter& fields, const Instruction& instruction) {
  Attributes attributes = instruction.attributes;
  const Tree result{.is_tuple = instruction.shapes.size() != 1};
  const Tree operands = Tree::Tuple(instruction.operands);
  std::visit([&](auto& kind) { Describe(fields, Site{instruction.opcode, result, operands}, kind); },
             attributes);
}

Attributes ReadAttributes(FieldReader& fields, Opcode opcode, const Tree& result, const Tree& operands) {
  Attributes attributes = BlankAttributes(SignatureOf(opcode).attribute_index,
                                          std::make_index_sequence<std::variant_size_v<Attributes>>());
  std::visit([&](auto& kind) { Describe(fields, Site{opcode, result, operands}, kind); }, attributes);
  return attributes;
}

absl::Span<const std::string_view> RegionAttributes(Opcode opcode) {
  static constexpr std::string_view kApplied[] = {"to_apply"};
  static constexpr std::string_view kLoop[] = {"condition", "body"};
  static constexpr std::string_view kSelection[] = {"select", "scatter"};
  static constexpr std::string_view kBranches[] = {"branch_computations"};
  if (opcode == Opcode::kWhile) return kLoop;
  if (opcode == Opcode::kSelectAndScatter) return kSelection;
  if (opcode == Opcode::kConditional) return kBranches;
  return {kApplied, static_cast<size_t>(SignatureOf(opcode).region_count)};
}

void WriteLocation(FieldWriter& fields, const SourceLocation& location) {
  SourceLocation copy = location;
  Describe(fields, copy);
}

SourceLocation ReadLocation(FieldReader& fields) {
  SourceLocation location;
  Describe(fields, location);
  return location;
}

void WriteBoundary(FieldWriter& fields, const Module& module) {
  Module copy = module;
  Describe(fields, Tree::Of(module.entry->results), Tree(), copy);
  DescribeDevices(fields, copy);
  const std::string front_end = FrontEndForm::Print(module);
  if (!front_end.empty()) fields.Add("frontend_attributes", front_end);
}

void ReadDevices(FieldReader& fields, Scanner& scanner, Module& module) {
  DescribeDevices(fields, module);
  fields.ReadIfPresent("frontend_attributes", [&] { FrontEndForm::Parse(scanner, module); });
}

void ReadBoundary(FieldReader& fields, const Tree& result, const Tree& parameters, Module& module) {
  Describe(fields, result, parameters, module);
}

}  // namespace kiln::text
