#include "xla/hlo/text/body_parser.h"

#include <algorithm>
#include <map>
#include <optional>

#include "xla/base/spelling.h"
#include "xla/base/status.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/text/attributes.h"
#include "xla/hlo/text/dialect.h"
#include "xla/hlo/text/literals.h"
#include "xla/hlo/text/shardings.h"
#include "xla/hlo/verifier.h"

namespace kiln::text {
namespace {

// XLA's notes to itself, which do not change what an instruction computes on one device.
constexpr std::string_view kIgnoredAttributes[] = {"algorithm",
                                                   "backend_config",
                                                   "called_computations",
                                                   "channel_id",
                                                   "constrain_layout",
                                                   "control-predecessors",
                                                   "frontend_attributes",
                                                   "is_composite",
                                                   "kind",
                                                   "origin",
                                                   "parameter_replication",
                                                   "result_accuracy",
                                                   "schedule",
                                                   "sharding",
                                                   "statistics",
                                                   "use_global_device_ids"};

int64_t BytesOf(const Tree& tree) {
  int64_t bytes = sizeof(Tree) + 2 * sizeof(int64_t) * tree.shape.rank();
  for (const Tree& element : tree.elements) bytes += BytesOf(element);
  return bytes;
}

// One line of a computation, as far as it has been read.
struct Line {
  size_t opcode_start;
  std::string_view opcode;
  std::optional<Tree> declared;  // The shape may be left out where it can be inferred.
};

class BodyParser {
 public:
  BodyParser(Scanner& scanner, const Definitions& definitions, const StackFrames& frames,
             const Module& module)
      : scanner_(scanner), module_(module), definitions_(definitions), frames_(frames) {}

  Definition Parse() {
    const size_t start = scanner_.Position();
    scanner_.Expect("{");
    bool has_root = false;
    std::string_view root;
    do {
      const bool is_root = scanner_.EatKeyword("ROOT");
      const size_t name_start = scanner_.Position();
      if (is_root && has_root) scanner_.Fail("this computation already has a ROOT");
      const std::string_view name = scanner_.Name();
      scanner_.Expect("=");
      if (!values_.emplace(name, ParseInstruction()).second) {
        scanner_.FailAt(name_start, "'", name, "' is defined twice");
      }
      if (is_root || !has_root) root = name;
      has_root |= is_root;
    } while (scanner_.ok() && !scanner_.Eat("}"));
    if (!scanner_.ok()) return {};
    definition_.result = values_[root];
    definition_.computation->results = definition_.result.LeafValues();
    NumberParameters(start);
    return std::move(definition_);
  }

 private:
  Tree ParseInstruction() {
    Line line;
    if (!scanner_.SeesNameThen('(')) line.declared = ParseShape(scanner_);
    line.opcode_start = scanner_.Position();
    line.opcode = scanner_.Name();
    if (line.opcode == "parameter" || line.opcode == "constant") return ParseLeaf(line);

    const Tree operands = ParseOperands(line.opcode == "get-tuple-element");
    FieldReader fields = FieldReader::Trailing(scanner_);
    builder_.set_location(ReadMetadata(fields));
    if (!scanner_.ok()) return {};
    absl::StatusOr<Tree> result = Build(line, operands, fields);
    if (!result.ok()) scanner_.FailAt(line.opcode_start, line.opcode, ": ", result.status().message());
    fields.Finish(kIgnoredAttributes);
    return scanner_.ok() ? WithSharding(fields, WithDeclaredShape(line, *std::move(result))) : Tree();
  }

  // XLA's note of a sharding becomes a constraint on each result.
  Tree WithSharding(FieldReader& fields, Tree result) {
    if (module_.partition_count == 1) return result;
    fields.ReadIfPresent("sharding", [&] {
      const size_t start = scanner_.Position();
      const std::vector<XlaSharding> shardings = ParseXlaShardings(scanner_);
      const std::vector<Tree*> leaves = result.Leaves();
      for (size_t i = 0; i < leaves.size() && scanner_.ok(); ++i) {
        const XlaSharding& written = shardings[std::min(i, shardings.size() - 1)];
        const absl::StatusOr<Sharding> sharding = written.For(leaves[i]->shape.rank());
        if (written.is_manual || !written.manual.empty()) {
          return scanner_.FailAt(start, "manual shardings are not supported in HLO text");
        }
        if (!scanner_.Check(start, sharding.status())) return;
        Instruction& shard =
            *builder_.Infer(Opcode::kShard, {leaves[i]->value}, Placement{.sharding = *sharding});
        scanner_.Check(start, VerifyDevices(shard, module_));
        leaves[i]->value = shard.result();
      }
    });
    return result;
  }

  // The declared shape must agree with the values, and says how they nest and are laid out.
  Tree WithDeclaredShape(Line& line, Tree result) {
    if (!line.declared) return result;
    if (line.declared->LeafShapes() != result.LeafShapes()) {
      scanner_.FailAt(line.opcode_start, line.opcode, ": the result must be ", TupleText(result.LeafShapes()),
                      ", not ", TupleText(line.declared->LeafShapes()));
      return {};
    }
    const Values values = result.LeafValues();
    for (size_t i = 0; Tree* leaf : line.declared->Leaves()) leaf->value = values[i++];
    return *std::move(line.declared);
  }

  Location ReadMetadata(FieldReader& fields) {
    Location location;
    fields.ReadIfPresent("metadata", [&] { location = frames_.ParseMetadata(scanner_); });
    return location;
  }

  Tree ParseLeaf(Line& line) {
    if (!line.declared) scanner_.FailAt(line.opcode_start, "a ", line.opcode, " needs its shape");
    if (!scanner_.ok()) return {};
    Tree& tree = *line.declared;
    scanner_.Expect("(");
    if (line.opcode == "constant") {
      ParseConstant(tree);
    } else {
      const size_t start = scanner_.Position();
      const int64_t number = scanner_.Integer();
      for (Tree* leaf : tree.Leaves()) leaf->value = builder_.Parameter(leaf->shape);
      if (!parameters_.emplace(number, tree).second) {
        scanner_.FailAt(start, "parameter ", number, " is defined twice");
      }
    }
    scanner_.Expect(")");
    FieldReader fields = FieldReader::Trailing(scanner_);
    const Location location = ReadMetadata(fields);
    fields.Finish(kIgnoredAttributes);
    if (!scanner_.ok()) return {};
    for (Value value : tree.LeafValues()) value->location = location;
    builder_.set_location(location);
    return WithSharding(fields, std::move(tree));
  }

  void ParseConstant(Tree& tree) {
    if (!tree.is_tuple) {
      if (scanner_.SeesNameThen('[')) ParseShape(scanner_);
      tree.value = builder_.Constant(ParseLiteral(scanner_, tree.shape));
      return;
    }
    scanner_.Expect("(");
    for (Tree& element : tree.elements) {
      if (&element != tree.elements.data()) scanner_.Expect(",");
      ParseConstant(element);
    }
    scanner_.Expect(")");
  }

  // Returns the operands as a tuple. Copying a large tuple for each element taken from it would be quadratic,
  // so `by_reference` leaves it in `last_operand_`.
  Tree ParseOperands(bool by_reference) {
    Tree operands{.is_tuple = true};
    scanner_.List("(", ")", [&] {
      if (SeesShape(scanner_)) ParseShape(scanner_);
      const size_t start = scanner_.Position();
      const std::string_view name = scanner_.Name();
      const auto found = values_.find(name);
      if (found == values_.end()) {
        return scanner_.FailAt(start, "'", name, "' is not defined before this line");
      }
      last_operand_ = &found->second;
      const bool is_copied = !by_reference && scanner_.Expand(BytesOf(found->second));
      operands.elements.push_back(is_copied ? found->second : Tree());
    });
    return operands;
  }

  // Tuples, and the operations on them and on layouts, exist only in the text.
  absl::StatusOr<Tree> Build(const Line& line, const Tree& operands, FieldReader& fields) {
    const std::string_view name = line.opcode;
    if (name == "tuple") {
      KILN_REQUIRE(line.declared.has_value() || std::ranges::none_of(operands.elements, &Tree::is_tuple),
                   "a tuple of tuples needs its shape");
      return operands;
    }
    if (name == "add-dependency") {
      KILN_REQUIRE(operands.elements.size() == 2, "needs 2 operands, not ", operands.elements.size());
      return operands.elements.front();
    }
    if (name != "copy" && name != "bitcast" && name != "get-tuple-element") {
      return BuildOperation(line, operands, fields);
    }

    KILN_REQUIRE(operands.elements.size() == 1, "needs 1 operand, not ", operands.elements.size());
    const Tree& operand = *last_operand_;
    if (name == "copy") return operand;
    if (name == "bitcast") {
      KILN_REQUIRE(line.declared && !line.declared->is_tuple && !operand.is_tuple, "needs two array shapes");
      KILN_ASSIGN_OR_RETURN(const Value value, AddBitcast(builder_, operand, *line.declared));
      return Tree::Of({value});
    }
    int64_t index = 0;
    fields.Required("index", index);
    KILN_REQUIRE(operand.is_tuple, "its operand is not a tuple");
    KILN_REQUIRE(index >= 0 && index < std::ssize(operand.elements), "its operand has no element ", index);
    const Tree& element = operand.elements[index];
    return scanner_.Expand(BytesOf(element)) ? element : Tree();
  }

  absl::StatusOr<Tree> BuildOperation(const Line& line, const Tree& operands, FieldReader& fields) {
    const bool is_fusion = line.opcode == "fusion";
    std::optional<Opcode> opcode = is_fusion ? Opcode::kCall : OpcodeNamed(line.opcode);
    if (line.opcode == "replica-id" && module_.partition_count == 1) opcode = Opcode::kDeviceNumber;
    if (!opcode) {
      std::vector<std::string_view> names;
      for (int i = 0; i < kOpcodeCount; ++i) names.push_back(Name(static_cast<Opcode>(i)));
      return InvalidArgument("this operation is not supported", Suggestion(line.opcode, names));
    }
    KILN_REQUIRE(line.declared || opcode != Opcode::kCustomCall, "its shape must be given");
    const Tree& result = line.declared ? *line.declared : operands;
    Instruction instruction{*opcode, line.declared ? result.LeafShapes() : Shapes(), operands.LeafValues(),
                            ReadAttributes(fields, *opcode, result, operands)};
    if (is_fusion) {
      fields.Read("calls", [&] { ParseRegion(instruction); });
      fields.ReadIfPresent("output_to_operand_aliasing", [&] { scanner_.Blob(); });
    } else {
      ReadRegions(fields, instruction);
    }
    if (opcode == Opcode::kDynamicSlice) ReadSliceSizes(fields, instruction);
    fields.Finish(kIgnoredAttributes);
    if (!scanner_.ok()) return Tree();
    KILN_ASSIGN_OR_RETURN(const Values values,
                          AddXlaInstruction(scanner_, builder_, module_, std::move(instruction), operands,
                                            line.declared.has_value()));
    Tree results = Tree::Of(values);
    scanner_.Expand(BytesOf(results));
    return results;
  }

  // The IR keeps these sizes in the shape alone.
  void ReadSliceSizes(FieldReader& fields, Instruction& instruction) {
    fields.ReadIfPresent("dynamic_slice_sizes", [&] {
      const ElementType type =
          instruction.operands.empty() ? ElementType::kToken : instruction.operands[0].type();
      instruction.shapes = {{type, scanner_.Integers()}};
    });
  }

  void ReadRegions(FieldReader& fields, Instruction& instruction) {
    static constexpr std::string_view kTwoBranches[] = {"true_computation", "false_computation"};
    const auto parse_one = [&] { ParseRegion(instruction); };
    absl::Span<const std::string_view> names = RegionAttributes(instruction.opcode);
    if (instruction.opcode == Opcode::kConditional) {
      if (fields.Has(names.front())) {
        return fields.Read(names.front(), [&] { scanner_.List("{", "}", parse_one); });
      }
      names = kTwoBranches;
    }
    for (std::string_view name : names) fields.Read(name, parse_one);
  }

  void ParseRegion(Instruction& owner) {
    const size_t start = scanner_.Position();
    const std::string_view name = scanner_.Name();
    const auto found = definitions_.find(name);
    if (found == definitions_.end()) {
      return scanner_.FailAt(start, "no computation '", name, "' is defined above");
    }
    const Definition& region = found->second;
    definition_.depth = std::max(definition_.depth, region.depth + 1);
    if (definition_.depth > kMaxRegionDepth) {
      return scanner_.FailAt(start, "computations nest more than ", kMaxRegionDepth, " deep");
    }
    owner.regions.push_back(region.computation);
  }

  // The arrays in each parameter become parameters, whose order is only now known.
  void NumberParameters(size_t start) {
    std::vector<Tree>& trees = definition_.parameters.elements;
    for (auto& [number, tree] : parameters_) {
      if (number != std::ssize(trees)) {
        scanner_.FailAt(start, "this computation has no parameter ", trees.size());
      }
      trees.push_back(std::move(tree));
    }
    Computation& computation = *definition_.computation;
    for (int64_t number = 0; Value value : definition_.parameters.LeafValues()) {
      computation.parameters[number] = value.instruction;
      value->attributes = Axis{number++};
    }
  }

  Scanner& scanner_;
  const Module& module_;
  const Definitions& definitions_;
  const StackFrames& frames_;
  Definition definition_{std::make_shared<Computation>()};
  Builder builder_{definition_.computation.get()};
  absl::node_hash_map<std::string_view, Tree> values_;
  std::map<int64_t, Tree> parameters_;
  const Tree* last_operand_ = nullptr;
};

}  // namespace

Definition ParseBody(Scanner& scanner, const Definitions& definitions, const StackFrames& frames,
                     const Module& module) {
  return BodyParser(scanner, definitions, frames, module).Parse();
}

}  // namespace kiln::text
