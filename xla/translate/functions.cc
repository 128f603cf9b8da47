#include "xla/translate/functions.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "xla/base/limits.h"
#include "xla/base/status.h"
#include "xla/translate/collectives.h"
#include "xla/translate/custom_calls.h"
#include "xla/translate/operations.h"

namespace kiln {
namespace {

// The last `count` operands are captured values, which a loop carries unchanged.
[[gnu::noinline]] absl::StatusOr<Values> FinishLoop(Translation& translation, size_t count) {
  Instruction& draft = translation.draft;
  KILN_REQUIRE(draft.regions.size() == 2 && draft.regions[1]->parameters.size() == draft.operands.size(),
               "it needs a condition and a body that take its operands");
  Computation& body = *draft.regions[1];
  for (Instruction* const parameter : absl::MakeSpan(body.parameters).last(count)) {
    body.results.push_back(parameter->result());
    draft.shapes.push_back(parameter->shape());
  }
  return translation.Finish(Opcode::kWhile);
}

[[gnu::noinline]] absl::StatusOr<Values> FinishBranches(Translation& translation) {
  Instruction& draft = translation.draft;
  if (translation.source.name == "if") {
    KILN_REQUIRE(!draft.operands.empty() && draft.operands[0].type() == ElementType::kPred,
                 "it needs a condition");
    draft.operands[0] = translation.Convert(draft.operands[0], ElementType::kS32);
    std::ranges::reverse(draft.regions);
  }
  return translation.Finish(Opcode::kConditional);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Computation>> FunctionImporter::Import(std::string_view name) {
  absl::StatusOr<std::shared_ptr<Computation>> function = ImportFunction(name);
  if (function.ok()) return function;
  const std::string place = last_location_
                                ? absl::StrCat(" (", last_location_->operation, " at ", last_location_->file,
                                               ":", last_location_->line, ")")
                                : "";
  const std::string_view dialect = last_operation_.find('.') == std::string_view::npos ? "stablehlo." : "";
  return absl::Status(function.status().code(),
                      absl::StrCat(dialect, last_operation_, place, ": ", function.status().message()));
}

absl::StatusOr<std::shared_ptr<Computation>> FunctionImporter::ImportFunction(std::string_view name) {
  const auto found = functions_.find(name);
  KILN_REQUIRE(found != functions_.end(), "there is no function named '", name, "'");
  Function& function = found->second;
  if (function.computation) {
    KILN_RETURN_IF_ERROR(Reach(depth_ + function.height));
    return function.computation;
  }
  KILN_REQUIRE(!std::exchange(function.is_started, true), "the function '", name, "' is recursive");
  const int deepest_outside = std::exchange(deepest_, depth_);
  KILN_ASSIGN_OR_RETURN(function.computation, ImportRegion(function.source->regions[0]));
  function.computation->name = name;
  function.height = deepest_ - depth_;
  deepest_ = std::max(deepest_, deepest_outside);
  return function.computation;
}

// The entry has depth 0.
absl::Status FunctionImporter::Reach(int depth) {
  deepest_ = std::max(deepest_, depth);
  KILN_REQUIRE(depth <= kMaxRegionDepth, "computations nest more than ", kMaxRegionDepth, " deep");
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Computation>> FunctionImporter::ImportRegion(const vhlo::Region& region,
                                                                            const vhlo::Variables& captures) {
  Scope scope(&budget_);
  KILN_RETURN_IF_ERROR(scope.AddParameters(region.arguments));
  KILN_RETURN_IF_ERROR(scope.AddParameters(captures));
  KILN_RETURN_IF_ERROR(ImportBlock(scope, region, scope.computation()->results));
  return scope.computation();
}

absl::Status FunctionImporter::ImportBlock(Scope& scope, const vhlo::Region& region, Values& results) {
  KILN_REQUIRE(!region.operations.empty() && region.operations.back()->name.ends_with("return"),
               "a region does not return");
  KILN_RETURN_IF_ERROR(Reach(depth_++));
  for (const vhlo::Operation* operation :
       absl::MakeSpan(region.operations).first(region.operations.size() - 1)) {
    if (!operation->is_constant()) KILN_RETURN_IF_ERROR(ImportOperation(scope, *operation));
  }
  --depth_;
  return AppendValues(scope, region.operations.back()->operands, results);
}

absl::Status FunctionImporter::ImportOperation(Scope& scope, const vhlo::Operation& operation) {
  // On the heap, since regions nest deeply and a draft is large.
  const std::unique_ptr<Translation> translation(
      new Translation{scope.builder(), budget_, operation, module_});
  KILN_RETURN_IF_ERROR(Prepare(scope, *translation));
  if (has_partitions() && ShardingImporter::IsAnnotation(operation)) {
    KILN_ASSIGN_OR_RETURN(const Values annotated, shardings_.Translate(*translation));
    return scope.Bind(operation.results, annotated);
  }
  KILN_ASSIGN_OR_RETURN(Values results, Translate(scope, *translation));
  if (has_partitions()) {
    KILN_RETURN_IF_ERROR(shardings_.Constrain(scope.builder(), operation, absl::MakeSpan(results)));
  }
  return scope.Bind(operation.results, results);
}

// Fills in all but the regions.
absl::Status FunctionImporter::Prepare(Scope& scope, Translation& translation) {
  const vhlo::Operation& source = translation.source;
  last_operation_ = source.name;
  KILN_RETURN_IF_ERROR(source.name == "get_tuple_element"
                           ? TakeTupleElement(scope, translation)
                           : AppendValues(scope, source.operands, translation.draft.operands));
  KILN_RETURN_IF_ERROR(SetLocation(scope, source));  // After the operands, whose constants have their own.
  // A constant's elements are shared by all its uses.
  if (!source.is_constant()) KILN_RETURN_IF_ERROR(budget_.Spend(source.weight()));
  if (has_partitions()) {
    KILN_ASSIGN_OR_RETURN(translation.only_device, shardings_.OnlyDevice(source));
    // Outside manual computations, all devices must agree on a random seed.
    if (source.name == "rng" && manual_depth_ == 0) translation.only_device = 0;
  }
  return scope.AppendShapes(source.results, translation.draft.shapes);
}

absl::Status FunctionImporter::SetLocation(Scope& scope, const vhlo::Operation& operation) {
  const auto [entry, is_new] = locations_.try_emplace(operation.location);
  Location& location = entry->second;
  if (const std::optional<vhlo::Place> place = is_new ? program_.Locate(operation) : std::nullopt) {
    KILN_RETURN_IF_ERROR(budget_.Spend(std::ssize(place->file) + std::ssize(place->operation)));
    location =
        std::make_shared<SourceLocation>(std::string(place->file), static_cast<int>(place->line),
                                         static_cast<int>(place->column), std::string(place->operation));
  }
  scope.builder().set_location(location);
  if (location) last_location_ = location;
  return absl::OkStatus();
}

// A constant is made in each computation that uses it, so that none has to be captured.
absl::StatusOr<ValueSpan> FunctionImporter::ValuesOf(Scope& scope, const vhlo::Variable* variable) {
  if (const Values* const values = scope.Find(variable)) return *values;
  if (!variable->is_constant()) {
    return Unimplemented("it uses a value from outside its region that is not a constant");
  }
  const std::string_view user = last_operation_;
  KILN_RETURN_IF_ERROR(ImportOperation(scope, *variable->source));
  last_operation_ = user;
  return *scope.Find(variable);
}

absl::Status FunctionImporter::AppendValues(Scope& scope, const vhlo::Variables& variables, Values& values) {
  for (const vhlo::Variable* variable : variables) {
    KILN_ASSIGN_OR_RETURN(const ValueSpan more, ValuesOf(scope, variable));
    KILN_RETURN_IF_ERROR(budget_.Spend(variable->type->weight));
    values.insert(values.end(), more.begin(), more.end());
  }
  return absl::OkStatus();
}

// Leaves out the rest of the tuple, since taking each element in turn would otherwise be quadratic.
absl::Status FunctionImporter::TakeTupleElement(Scope& scope, Translation& translation) {
  const vhlo::Operation& source = translation.source;
  const uint64_t index = source.Integer("index");
  KILN_REQUIRE(source.operands.size() == 1 && index < source.operands[0]->type->members.size(),
               "its operand has no element ", index);
  const auto [type, first] = source.operands[0]->type->members[index];
  KILN_ASSIGN_OR_RETURN(const ValueSpan tuple, ValuesOf(scope, source.operands[0]));
  KILN_RETURN_IF_ERROR(budget_.Spend(type->weight));
  const ValueSpan element = tuple.subspan(first, type->array_count);
  translation.draft.operands.assign(element.begin(), element.end());
  return absl::OkStatus();
}

absl::Status FunctionImporter::AddRegions(Translation& translation, const vhlo::Variables& captures) {
  const int64_t before = budget_.spent();
  for (const vhlo::Region& region : translation.source.regions) {
    KILN_ASSIGN_OR_RETURN(translation.draft.regions.emplace_back(), ImportRegion(region, captures));
    last_operation_ = translation.source.name;
  }
  translation.region_cost = budget_.spent() - before;
  return absl::OkStatus();
}

absl::Status FunctionImporter::AddCallee(Translation& translation, std::string_view name) {
  KILN_ASSIGN_OR_RETURN(translation.draft.regions.emplace_back(), ImportFunction(name));
  last_operation_ = translation.source.name;
  return absl::OkStatus();
}

absl::StatusOr<Values> FunctionImporter::Translate(Scope& scope, Translation& translation) {
  const vhlo::Operation& source = translation.source;
  const std::string_view name = source.name;
  if (name == "while" || name == "case" || name == "if") return TranslateControlFlow(scope, translation);
  if (name == "call" || name == "composite") return TranslateCall(translation);
  if (name == "custom_call") {
    for (const vhlo::Attribute* callee : source.Array("called_computations")) {
      KILN_RETURN_IF_ERROR(AddCallee(translation, callee->String()));
    }
    return TranslateCustomCall(translation);
  }
  if (source.regions.size() == 1 &&
      (name == "sdy.manual_computation" || name == "sdy.named_computation" || name == "async_start")) {
    return TranslateGroup(scope, translation);
  }
  KILN_RETURN_IF_ERROR(AddRegions(translation));
  if (module_.device_count() > 1) {
    if (std::optional<absl::StatusOr<Values>> results = TranslateCollective(translation)) {
      return *std::move(results);
    }
  }
  return TranslateOperation(translation);
}

// What the regions capture becomes further operands.
absl::StatusOr<Values> FunctionImporter::TranslateControlFlow(Scope& scope, Translation& translation) {
  Values& operands = translation.draft.operands;
  const vhlo::Variables captures = scope.CapturesOf(translation.source);
  const size_t stated = operands.size();
  KILN_RETURN_IF_ERROR(AppendValues(scope, captures, operands));
  KILN_RETURN_IF_ERROR(AddRegions(translation, captures));
  return translation.source.name == "while" ? FinishLoop(translation, operands.size() - stated)
                                            : FinishBranches(translation);
}

// The region's operations join those around it.
absl::StatusOr<Values> FunctionImporter::TranslateGroup(Scope& scope, Translation& translation) {
  const vhlo::Operation& source = translation.source;
  const bool is_manual = has_partitions() && source.name == "sdy.manual_computation";
  Values &operands = translation.draft.operands, results;
  if (is_manual) {
    KILN_ASSIGN_OR_RETURN(operands,
                          shardings_.Cross(scope.builder(), source, Placement::Kind::kEnterManual, operands));
  }
  KILN_RETURN_IF_ERROR(scope.Bind(source.regions[0].arguments, operands));
  manual_depth_ += is_manual;
  KILN_RETURN_IF_ERROR(ImportBlock(scope, source.regions[0], results));
  manual_depth_ -= is_manual;
  last_operation_ = source.name;
  if (is_manual) return shardings_.Cross(scope.builder(), source, Placement::Kind::kLeaveManual, results);
  return results;
}

// The shardings that a callee states become constraints around the call.
absl::StatusOr<Values> FunctionImporter::TranslateCall(Translation& translation) {
  const vhlo::Operation& source = translation.source;
  std::shared_ptr<Computation> body;
  if (source.String("name") == "chlo.scan" && source.regions.size() == 1) {
    KILN_ASSIGN_OR_RETURN(body, ImportRegion(source.regions[0]));
  }
  if (std::optional<Values> results = TranslateComposite(translation, body.get())) return *std::move(results);

  const std::string_view name = source.String(source.name == "call" ? "callee" : "decomposition");
  KILN_RETURN_IF_ERROR(AddCallee(translation, name));
  if (!has_partitions()) return translation.Finish(Opcode::kCall);
  const auto constrain = [&](std::string_view list, Values& values) -> absl::Status {
    const vhlo::Attribute& dictionaries = functions_[name].source->Get(list);
    for (size_t i = 0; i < values.size(); ++i) {
      KILN_RETURN_IF_ERROR(
          shardings_.Constrain(translation.builder, vhlo::NamedAttributes(dictionaries[i]), {&values[i], 1}));
    }
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(constrain("arg_attrs", translation.draft.operands));
  Values results = translation.Finish(Opcode::kCall);
  KILN_RETURN_IF_ERROR(constrain("res_attrs", results));
  return results;
}

}  // namespace kiln
