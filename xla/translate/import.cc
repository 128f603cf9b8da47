// The structure of a program: its functions, the regions within them, and the values that those capture.
#include "xla/translate/import.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"
#include "xla/base/status.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/verifier.h"
#include "xla/translate/collectives.h"
#include "xla/translate/custom_calls.h"
#include "xla/translate/operations.h"
#include "xla/translate/shardings.h"
#include "xla/translate/vhlo_operation.h"
#include "xla/translate/vhlo_reader.h"

namespace kiln {
namespace {

// Of regions and calls within each other, which every pass walks by recursion.
constexpr int kMaxDepth = 500;

// A computation that is being built, and what each MLIR value is in it. A tuple is several values.
struct Scope {
  std::shared_ptr<Computation> computation = std::make_shared<Computation>();
  Builder builder{computation.get()};
  llvm::DenseMap<mlir::Value, Values> values;
};

bool IsConstant(mlir::Operation* operation) {
  return operation != nullptr && VhloOperation(*operation).name() == "constant";
}

// The values of `scope` that the regions of `operation` use.
llvm::SmallVector<mlir::Value> Captures(const Scope& scope, mlir::Operation& operation) {
  llvm::SmallSetVector<mlir::Value, 4> captures;
  for (mlir::Region& region : operation.getRegions()) {
    region.walk([&](mlir::Operation* user) {
      for (const mlir::Value operand : user->getOperands()) {
        if (scope.values.contains(operand) && !IsConstant(operand.getDefiningOp())) captures.insert(operand);
      }
    });
  }
  return {captures.begin(), captures.end()};
}

// Gives each of `names` its share of `values`, which must have the shapes that their types state.
absl::Status Bind(Scope& scope, mlir::ValueRange names, ValueSpan values) {
  for (const mlir::Value name : names) {
    Shapes shapes;
    KILN_RETURN_IF_ERROR(AppendShapes(name.getType(), shapes));
    const ValueSpan share = values.subspan(0, shapes.size());
    if (!std::ranges::equal(share, shapes, {}, &Value::shape)) {
      return InvalidArgument("its types do not agree");
    }
    scope.values[name].assign(share.begin(), share.end());
    values.remove_prefix(share.size());
  }
  return absl::OkStatus();
}

absl::Status AddParameters(Scope& scope, mlir::ValueRange names) {
  for (const mlir::Value name : names) {
    Shapes shapes;
    KILN_RETURN_IF_ERROR(AppendShapes(name.getType(), shapes));
    Values& parameters = scope.values[name];
    for (Shape& shape : shapes) parameters.push_back(scope.builder.Parameter(std::move(shape)));
  }
  return absl::OkStatus();
}

absl::StatusOr<mlir::Block*> BodyOf(mlir::Region& region) {
  if (!region.hasOneBlock() || region.front().empty()) return InvalidArgument("a region must be one block");
  return &region.front();
}

absl::StatusOr<Values> TupleElement(const Translation& translation, mlir::Operation& operation) {
  if (operation.getNumOperands() != 1) return InvalidArgument("it must have one operand");
  const auto tuple = llvm::dyn_cast<mlir::TupleType>(operation.getOperand(0).getType());
  const uint64_t index = translation.source.Integer("index");
  if (!tuple || index >= tuple.size()) return InvalidArgument("its operand has no element ", index);
  Shapes before;
  for (const mlir::Type type : tuple.getTypes().take_front(index)) {
    KILN_RETURN_IF_ERROR(AppendShapes(type, before));
  }
  const ValueSpan element =
      ValueSpan(translation.draft.operands).subspan(before.size(), translation.draft.shapes.size());
  return Values(element.begin(), element.end());
}

class Importer {
 public:
  absl::StatusOr<Module> Import(mlir::Operation& source);

 private:
  struct Function {
    mlir::Operation* source = nullptr;
    std::shared_ptr<Computation> computation;  // Once a call has needed it.
  };

  absl::StatusOr<std::shared_ptr<Computation>> ImportFunction(std::string_view name);
  absl::StatusOr<std::shared_ptr<Computation>> ImportRegion(mlir::Region& region,
                                                            mlir::ValueRange captures = {});
  absl::StatusOr<Values> ImportBlock(Scope& scope, mlir::Block& block);  // Gives what it returns.
  absl::Status ImportOperation(Scope& scope, mlir::Operation& operation);
  absl::StatusOr<Values> Translate(Scope& scope, mlir::Operation& operation, Translation& translation);
  absl::StatusOr<Values> TranslateControlFlow(Scope& scope, mlir::Operation& operation,
                                              Translation& translation);
  absl::StatusOr<Values> TranslateGroup(Scope& scope, mlir::Region& region, Translation& translation);
  absl::StatusOr<Values> TranslateCall(Translation& translation, std::string_view name);
  absl::Status AppendValues(Scope& scope, mlir::ValueRange names, Values& values);
  absl::Status AddCallee(Translation& translation, std::string_view name);

  absl::Status ImportShardings(const VhloOperation& entry);
  bool has_partitions() const { return module_.partition_count > 1; }

  Module module_;
  ShardingImporter shardings_{&module_};
  int manual_depth_ = 0;
  llvm::StringMap<Function> functions_;
  llvm::DenseMap<mlir::Attribute, Location> locations_;
  int depth_ = 0;
  // For errors. JAX's library functions have no lines of their own, so the last one seen is their caller's.
  std::string_view last_operation_;
  Location last_location_;
};

absl::StatusOr<std::shared_ptr<Computation>> Importer::ImportFunction(std::string_view name) {
  const auto found = functions_.find(name);
  if (found == functions_.end()) return InvalidArgument("there is no function named '", name, "'");
  Function& function = found->second;
  if (!function.computation) {
    KILN_ASSIGN_OR_RETURN(function.computation, ImportRegion(function.source->getRegion(0)));
    function.computation->name = name;
  }
  return function.computation;
}

absl::StatusOr<std::shared_ptr<Computation>> Importer::ImportRegion(mlir::Region& region,
                                                                    mlir::ValueRange captures) {
  KILN_ASSIGN_OR_RETURN(mlir::Block* const block, BodyOf(region));
  Scope scope;
  KILN_RETURN_IF_ERROR(AddParameters(scope, block->getArguments()));
  KILN_RETURN_IF_ERROR(AddParameters(scope, captures));
  KILN_ASSIGN_OR_RETURN(scope.computation->results, ImportBlock(scope, *block));
  return scope.computation;
}

absl::StatusOr<Values> Importer::ImportBlock(Scope& scope, mlir::Block& block) {
  if (++depth_ > kMaxDepth) return InvalidArgument("functions are recursive or nested too deeply");
  for (mlir::Operation& operation : llvm::drop_end(block)) {
    if (!IsConstant(&operation)) KILN_RETURN_IF_ERROR(ImportOperation(scope, operation));
  }
  --depth_;
  if (!VhloOperation(block.back()).name().ends_with("return")) {
    return InvalidArgument("a region does not return");
  }
  Values results;
  KILN_RETURN_IF_ERROR(AppendValues(scope, block.back().getOperands(), results));
  return results;
}

// A constant is made in each computation that uses it, so that none has to be captured.
absl::Status Importer::AppendValues(Scope& scope, mlir::ValueRange names, Values& values) {
  for (const mlir::Value name : names) {
    auto found = scope.values.find(name);
    if (found == scope.values.end()) {
      mlir::Operation* const source = name.getDefiningOp();
      if (!IsConstant(source) || source->getNumOperands() != 0) {
        return Unimplemented("it uses a value from outside its region that is not a constant");
      }
      KILN_RETURN_IF_ERROR(ImportOperation(scope, *source));
      found = scope.values.find(name);
    }
    values.insert(values.end(), found->second.begin(), found->second.end());
  }
  return absl::OkStatus();
}

absl::Status Importer::ImportOperation(Scope& scope, mlir::Operation& operation) {
  const VhloOperation source(operation);
  Translation translation{scope.builder, source, module_, /*only_device=*/-1};
  if (has_partitions()) {
    // Outside manual computations, all devices must agree on a random seed.
    translation.only_device =
        source.name() == "rng" && manual_depth_ == 0 ? 0 : shardings_.OnlyDevice(source);
  }
  KILN_RETURN_IF_ERROR(AppendValues(scope, operation.getOperands(), translation.draft.operands));

  const auto [location, is_new] = locations_.try_emplace(operation.getLoc());
  if (is_new) location->second = LocationOf(operation.getLoc());
  scope.builder.set_location(location->second);
  if (location->second) last_location_ = location->second;
  last_operation_ = source.name();

  for (const mlir::Type type : operation.getResultTypes()) {
    KILN_RETURN_IF_ERROR(AppendShapes(type, translation.draft.shapes));
  }
  if (has_partitions()) {
    if (std::optional<absl::StatusOr<Values>> annotated = shardings_.Translate(translation)) {
      return annotated->ok() ? Bind(scope, operation.getResults(), **annotated) : annotated->status();
    }
  }
  KILN_ASSIGN_OR_RETURN(Values results, Translate(scope, operation, translation));
  if (has_partitions()) {
    KILN_RETURN_IF_ERROR(shardings_.Constrain(scope.builder, source, absl::MakeSpan(results)));
  }
  return Bind(scope, operation.getResults(), results);
}

absl::Status Importer::AddCallee(Translation& translation, std::string_view name) {
  KILN_ASSIGN_OR_RETURN(translation.draft.regions.emplace_back(), ImportFunction(name));
  last_operation_ = translation.source.name();
  return absl::OkStatus();
}

absl::StatusOr<Values> Importer::Translate(Scope& scope, mlir::Operation& operation,
                                           Translation& translation) {
  const VhloOperation& source = translation.source;
  const std::string_view name = source.name();
  if (name == "get_tuple_element") return TupleElement(translation, operation);
  if (name == "while" || name == "case" || name == "if") {
    return TranslateControlFlow(scope, operation, translation);
  }
  if (name == "call" || name == "composite") {
    std::shared_ptr<Computation> body;
    if (source.String("name") == "chlo.scan" && operation.getNumRegions() == 1) {
      KILN_ASSIGN_OR_RETURN(body, ImportRegion(operation.getRegion(0)));
    }
    if (std::optional<Values> results = TranslateComposite(translation, body.get())) {
      return *std::move(results);
    }
    return TranslateCall(translation, source.String(name == "call" ? "callee" : "decomposition"));
  }
  if (name == "custom_call") {
    for (const mlir::Attribute callee : source.Array("called_computations")) {
      const auto symbol = llvm::dyn_cast<mlir::StringAttr>(callee);
      KILN_RETURN_IF_ERROR(AddCallee(translation, symbol ? symbol.getValue() : ""));
    }
    return TranslateCustomCall(translation);
  }
  if (operation.getNumRegions() == 1 &&
      (name == "sdy.manual_computation" || name == "sdy.named_computation" || name == "async_start")) {
    return TranslateGroup(scope, operation.getRegion(0), translation);
  }
  for (mlir::Region& region : operation.getRegions()) {
    KILN_ASSIGN_OR_RETURN(translation.draft.regions.emplace_back(), ImportRegion(region));
    last_operation_ = name;
  }
  if (module_.device_count() > 1) {
    if (std::optional<absl::StatusOr<Values>> results = TranslateCollective(translation)) {
      return *std::move(results);
    }
  }
  return TranslateOperation(translation);
}

// The region's operations join those around it.
absl::StatusOr<Values> Importer::TranslateGroup(Scope& scope, mlir::Region& region,
                                                Translation& translation) {
  const VhloOperation& source = translation.source;
  const bool is_manual = has_partitions() && source.name() == "sdy.manual_computation";
  Values& values = translation.draft.operands;
  if (is_manual) {
    KILN_ASSIGN_OR_RETURN(values,
                          shardings_.Cross(scope.builder, source, Placement::Kind::kEnterManual, values));
  }
  KILN_ASSIGN_OR_RETURN(mlir::Block* const block, BodyOf(region));
  KILN_RETURN_IF_ERROR(Bind(scope, block->getArguments(), values));
  manual_depth_ += is_manual;
  KILN_ASSIGN_OR_RETURN(values, ImportBlock(scope, *block));
  manual_depth_ -= is_manual;
  last_operation_ = source.name();
  return is_manual ? shardings_.Cross(scope.builder, source, Placement::Kind::kLeaveManual, values) : values;
}

// The shardings that a callee states become constraints around the call.
absl::StatusOr<Values> Importer::TranslateCall(Translation& translation, std::string_view name) {
  KILN_RETURN_IF_ERROR(AddCallee(translation, name));
  if (!has_partitions()) return translation.Finish(Opcode::kCall);
  const auto constrain = [&](std::string_view list, Values& values) -> absl::Status {
    for (auto [attributes, value] : llvm::zip(VhloOperation(*functions_[name].source).Array(list), values)) {
      KILN_RETURN_IF_ERROR(
          shardings_.Constrain(translation.builder, VhloAttributes(attributes), {&value, 1}));
    }
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(constrain("arg_attrs", translation.draft.operands));
  Values results = translation.Finish(Opcode::kCall);
  KILN_RETURN_IF_ERROR(constrain("res_attrs", results));
  return results;
}

// What the regions capture becomes further operands, which a loop carries unchanged.
absl::StatusOr<Values> Importer::TranslateControlFlow(Scope& scope, mlir::Operation& operation,
                                                      Translation& translation) {
  Instruction& draft = translation.draft;
  const std::string_view name = translation.source.name();
  const llvm::SmallVector<mlir::Value> captures = Captures(scope, operation);
  const size_t stated = draft.operands.size();
  KILN_RETURN_IF_ERROR(AppendValues(scope, captures, draft.operands));
  for (mlir::Region& region : operation.getRegions()) {
    KILN_ASSIGN_OR_RETURN(draft.regions.emplace_back(), ImportRegion(region, captures));
  }
  last_operation_ = name;

  if (name == "while") {
    if (draft.regions.size() != 2 || draft.regions[1]->parameters.size() != draft.operands.size()) {
      return InvalidArgument("it needs a condition and a body that take its operands");
    }
    Computation& body = *draft.regions[1];
    for (Instruction* const parameter : absl::MakeSpan(body.parameters).subspan(stated)) {
      body.results.push_back(parameter->result());
      draft.shapes.push_back(parameter->shape());
    }
    return translation.Finish(Opcode::kWhile);
  }
  if (name == "if" && stated == 1) {
    draft.operands[0] = translation.Convert(draft.operands[0], ElementType::kS32);
    std::ranges::reverse(draft.regions);
  }
  return translation.Finish(Opcode::kConditional);
}

// Donations and memory kinds, which are attributes of the entry's arguments and results.
void ImportInterface(const VhloOperation& entry, Module& module) {
  for (const auto [parameter, dictionary] : llvm::enumerate(entry.Array("arg_attrs"))) {
    const VhloAttributes attributes(dictionary);
    const bool aliased = attributes.Get("tf.aliasing_output") != nullptr;
    if (aliased || attributes.Flag("jax.buffer_donor")) {
      module.donations.push_back(
          {static_cast<int64_t>(parameter), aliased ? attributes.Integer("tf.aliasing_output") : -1});
    }
  }
  std::vector<std::string>& kinds = module.result_memory_kinds;
  for (const auto [result, dictionary] : llvm::enumerate(entry.Array("res_attrs"))) {
    const std::string_view kind = VhloAttributes(dictionary).String("mhlo.memory_kind");
    if (kind.empty() || result >= module.entry->results.size()) continue;
    kinds.resize(module.entry->results.size(), "device");
    kinds[result] = kind;
  }
}

absl::Status Importer::ImportShardings(const VhloOperation& entry) {
  const auto read = [&](std::string_view list, const Shapes& shapes,
                        std::vector<Sharding>& shardings) -> absl::Status {
    const llvm::ArrayRef<mlir::Attribute> all = entry.Array(list);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const VhloAttributes attributes(i < all.size() ? all[i] : nullptr);
      KILN_ASSIGN_OR_RETURN(shardings.emplace_back(), shardings_.Read(attributes, 0, shapes[i].rank()));
    }
    return absl::OkStatus();
  };
  KILN_RETURN_IF_ERROR(read("arg_attrs", module_.entry->ParameterShapes(), module_.parameter_shardings));
  return read("res_attrs", ShapesOf(module_.entry->results), module_.result_shardings);
}

absl::StatusOr<Module> Importer::Import(mlir::Operation& source) {
  const VhloAttributes attributes(source.getAttrDictionary());
  module_.replica_count = std::max<int64_t>(attributes.Integer("mhlo.num_replicas"), 1);
  module_.partition_count = std::max<int64_t>(attributes.Integer("mhlo.num_partitions"), 1);
  KILN_RETURN_IF_ERROR(VerifyDeviceCount(module_));
  for (mlir::Operation& operation : source.getRegion(0).getOps()) {
    const VhloOperation function(operation);
    if (function.name() == "sdy.mesh") shardings_.AddMesh(function);
    if (function.name() == "func" && operation.getNumRegions() == 1) {
      functions_[function.String("sym_name")].source = &operation;
    }
  }
  if (!functions_.contains("main")) {
    return InvalidArgument(
        "The program has no VHLO function named 'main'; is it a portable StableHLO artifact?");
  }

  last_operation_ = "func";
  absl::StatusOr<std::shared_ptr<Computation>> entry = ImportFunction("main");
  if (!entry.ok()) {
    const std::string place = last_location_
                                  ? absl::StrCat(" (", last_location_->operation, " at ",
                                                 last_location_->file, ":", last_location_->line, ")")
                                  : "";
    const std::string_view dialect = last_operation_.find('.') == std::string_view::npos ? "stablehlo." : "";
    return absl::Status(entry.status().code(),
                        absl::StrCat(dialect, last_operation_, place, ": ", entry.status().message()));
  }
  module_.entry = *std::move(entry);
  module_.name = attributes.String("sym_name");
  if (module_.name.empty()) module_.name = "main";
  const VhloOperation main(*functions_["main"].source);
  ImportInterface(main, module_);
  if (has_partitions()) KILN_RETURN_IF_ERROR(ImportShardings(main));
  KILN_RETURN_IF_ERROR(Verify(module_));
  return std::move(module_);
}

}  // namespace

absl::StatusOr<Module> ImportStableHlo(std::string_view bytecode) {
  // A context never frees what it has interned, so each program gets its own.
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::Block top;
  KILN_RETURN_IF_ERROR(ReadVhlo(bytecode, context, top));
  if (!llvm::hasSingleElement(top) || top.front().getNumRegions() != 1) {
    return InvalidArgument("The bytecode must hold one module");
  }
  return Importer().Import(top.front());
}

}  // namespace kiln
