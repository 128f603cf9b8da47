#include "xla/translate/custom_calls.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "xla/base/status.h"
#include "xla/hlo/combiners.h"
#include "xla/translate/collectives.h"

namespace kiln {
namespace {

using enum Opcode;

// These say where or how to keep an array. The sharding importer takes those that matter.
constexpr std::string_view kAnnotations[] = {
    "annotate_device_placement",
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "Pin",
    "Unpin",
    "Sharding",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
    "xla.sdy.PropagationBarrier",
};

using Kind = vhlo::Attribute::Kind;

absl::StatusOr<ForeignDictionary> ForeignDictionaryOf(const vhlo::Attribute& dictionary) {
  ForeignDictionary result;
  for (size_t i = 0; i < dictionary.names.size(); ++i) {
    ForeignAttribute& attribute = result.emplace_back(ForeignAttribute{std::string(dictionary.names[i])});
    const vhlo::Attribute& value = dictionary[i];
    if (value.kind == Kind::kString) {
      attribute.value = std::string(value.String());
    } else if (value.kind == Kind::kDictionary) {
      KILN_ASSIGN_OR_RETURN(attribute.value, ForeignDictionaryOf(value));
    } else if (absl::StatusOr<Literal> literal = value.ExpandedLiteral(); literal.ok()) {
      attribute.value = *std::move(literal);
    } else {
      return InvalidArgument("the FFI cannot pass its attribute '", attribute.name,
                             "': ", literal.status().message());
    }
  }
  return result;
}

std::vector<Dimensions> LayoutsOf(const std::vector<const vhlo::Attribute*>& attributes) {
  std::vector<Dimensions> layouts;
  for (const vhlo::Attribute* attribute : attributes) layouts.push_back(attribute->Integers());
  auto is_row_major = [](const Dimensions& layout) { return std::is_sorted(layout.rbegin(), layout.rend()); };
  if (absl::c_all_of(layouts, is_row_major)) layouts.clear();
  return layouts;
}

absl::StatusOr<Values> ForeignCall(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  CustomCall call{.target = std::string(source.String("call_target_name")),
                  .api_version = source.Integer("api_version"),
                  .opaque = std::string(source.String("backend_config")),
                  .has_side_effect = source.Flag("has_side_effect"),
                  .operand_layouts = LayoutsOf(source.Array("operand_layouts")),
                  .result_layouts = LayoutsOf(source.Array("result_layouts"))};
  if (!translation.draft.regions.empty()) {
    return Unimplemented("the target ", call.target, " is not supported");
  }
  // A dictionary in either place means the typed FFI, whatever version the call states.
  for (const std::string_view place : {"backend_config", "mhlo.backend_config"}) {
    if (const vhlo::Attribute& dictionary = source.Get(place); dictionary.kind == Kind::kDictionary) {
      KILN_ASSIGN_OR_RETURN(call.attributes, ForeignDictionaryOf(dictionary));
      call.api_version = CustomCall().api_version;
    }
  }
  if (translation.module.partition_count > 1) {
    const std::string_view batch_rank =
        source.Dictionary("mhlo.frontend_attributes").String("num_batch_dims");
    KILN_REQUIRE(batch_rank.empty() || absl::SimpleAtoi(batch_rank, &call.batch_rank),
                 "num_batch_dims must be a number");
    call.only_device = translation.only_device;
  }
  for (const vhlo::Attribute* attribute : source.Array("output_operand_aliases")) {
    const Dimensions alias = attribute->Integers();
    if (alias.size() != 2) return InvalidArgument("an alias is malformed");
    call.aliases.emplace_back(alias[0], alias[1]);
  }
  return translation.Finish(kCustomCall, std::move(call));
}

// The exact answer has perfect recall. JAX passes (values, their positions, two initial values) and a
// comparator of the values.
absl::StatusOr<Values> ApproximateTopK(Translation& translation) {
  KILN_RETURN_IF_ERROR(translation.Expect(4, 2));
  const Instruction& draft = translation.draft;
  const int64_t dimension = translation.source.Dictionary("mhlo.backend_config").Integer("reduction_dim");
  const Value operand = draft.operands[0], positions = draft.operands[1];
  const int64_t rank = operand.shape().rank();
  if (dimension < 0 || dimension >= rank || draft.shapes[0].rank() != rank || draft.regions.size() != 1 ||
      draft.regions[0]->results.size() != 1) {
    return InvalidArgument("ApproxTopK is malformed");
  }
  const Computation& comparator = *draft.regions[0];
  const Value order = comparator.results[0];
  if (positions->opcode != kIota || positions->get<Axis>().value != dimension || order->opcode != kCompare ||
      comparator.parameters.size() != 4 ||
      order->operands != Values{comparator.parameters[0]->result(), comparator.parameters[1]->result()}) {
    return Unimplemented("ApproxTopK must compare values directly and return their positions");
  }
  const Comparison::Direction direction = order->get<Comparison>().direction;
  const bool largest = direction == Comparison::Direction::kGt || direction == Comparison::Direction::kGe;

  const Dimensions to_rows = Joined(Complement(rank, {dimension}), {dimension});
  const Shape values{operand.type(), Pick(draft.shapes[0].dimensions, to_rows)};
  const Value rows = translation.Add(kTranspose, {operand.type(), Pick(operand.dimensions(), to_rows)},
                                     {operand}, Axes{to_rows});
  Values results = translation.builder
                       .Add({kTopK,
                             {values, values.WithType(ElementType::kS32)},
                             {rows},
                             TopK{values.dimensions.back(), largest}})
                       ->results();
  for (int i = 0; i < 2; ++i) {
    results[i] =
        translation.Add(kTranspose, draft.shapes[i], {results[i]}, Axes{InversePermutation(to_rows)});
  }
  return results;
}

// A running sum, product, maximum or minimum. The decomposition would take one element at a time.
std::optional<Values> Scan(Translation& translation, Computation& body) {
  if (!translation.Expect(2, 2).ok() || body.results.size() != 2 || body.results[0] != body.results[1]) {
    return std::nullopt;
  }
  body.results.pop_back();
  const vhlo::NamedAttributes attributes = translation.source.Dictionary("composite_attributes");
  const ScanOrder order{attributes.Integer("dimension"), attributes.Flag("is_reverse")};
  const Value operand = translation.draft.operands[0], initial = translation.draft.operands[1];
  const Shape& shape = operand.shape();
  const Dimensions others = Complement(shape.rank(), {order.dimension});
  const std::optional<Opcode> combiner = BinaryOpcodeOf(body);
  if (!combiner || !SignatureOf(*combiner).Accepts(shape.type) || std::ssize(others) == shape.rank() ||
      shape.element_count() == 0 || initial.shape() != Shape{shape.type, Pick(shape.dimensions, others)}) {
    return std::nullopt;
  }
  const std::optional<Literal> identity = IdentityOf(*combiner, shape.type);
  if (!identity) return std::nullopt;
  Builder& builder = translation.builder;
  const Value running =
      builder
          .Infer(kScan, {operand, builder.Constant(*identity)}, order, {BinaryRegion(*combiner, shape.type)})
          ->result();
  const Value all = builder.Binary(*combiner, running, builder.Broadcast(initial, shape.dimensions, others));
  const int64_t last = order.reverse ? 0 : shape.dimensions[order.dimension] - 1;
  return Values{
      all, builder.Reshape(builder.SliceAlong(all, order.dimension, last, last + 1), initial.dimensions())};
}

// A condition on the sizes of an exported program, which are constants by now.
absl::StatusOr<Values> ShapeAssertion(const vhlo::Operation& source) {
  const std::optional<Dimensions> holds = source.ConstantOperand(0);
  if (!holds) return Unimplemented("the condition of a shape_assertion must be constant");
  if (*holds == Dimensions{1}) return Values{};
  return InvalidArgument(source.String("error_message"));
}

}  // namespace

absl::StatusOr<Values> TranslateCustomCall(Translation& translation) {
  const std::string_view target = translation.source.String("call_target_name");
  if (absl::c_linear_search(kAnnotations, target)) return TranslateAsIdentity(translation);
  // Hints to XLA's partitioner and scheduler, which have no results.
  if (target == "xla.sdy.ShardingGroup" || target == "control_dep") return Values{};
  if (target == "AllocateBuffer" || target == "CreateBuffer") return TranslateAsZeros(translation);
  if (target == "ApproxTopK") return ApproximateTopK(translation);
  if (target == "ragged_all_to_all") return TranslateRaggedAllToAll(translation);
  if (target == "CustomSPMDPartitioning") {
    return Unimplemented("custom_partitioning is not supported on several devices; use shard_map");
  }
  if (target == "shape_assertion") return ShapeAssertion(translation.source);
  return ForeignCall(translation);
}

std::optional<Values> TranslateComposite(Translation& translation, Computation* body) {
  const std::string_view name = translation.source.String("name");
  if (name == "chlo.scan" && body != nullptr) return Scan(translation, *body);
  if (name == "chlo.erf") return translation.Finish(kErf);
  if (name == "chlo.top_k") {
    return translation.Finish(kTopK,
                              TopK{.k = translation.source.Dictionary("composite_attributes").Integer("k")});
  }
  return std::nullopt;
}

}  // namespace kiln
