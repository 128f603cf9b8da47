#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "xla/hlo/text.h"
#include "xla/hlo/text/attributes.h"
#include "xla/hlo/text/literals.h"

namespace kiln {
namespace text {
namespace {

using ComputationNames = absl::flat_hash_map<const Computation*, std::string>;

// A name that XLA can read too.
std::string Sanitized(std::string name, std::string_view fallback) {
  if (name.empty()) return std::string(fallback);
  std::ranges::replace_if(name, [](char c) { return !IsNameCharacter(c) || !absl::ascii_isascii(c); }, '_');
  static constexpr std::string_view kKeywords[] = {"ENTRY",         "HloModule",     "FileNames",
                                                   "FunctionNames", "FileLocations", "StackFrames"};
  const bool is_keyword = std::ranges::count(kKeywords, name) > 0;
  return is_keyword || !(absl::ascii_isalpha(name.front()) || name.front() == '_') ? "_" + name : name;
}

// In XLA's text these take, and hand to their regions, exactly one value.
bool PacksOperands(Opcode opcode) {
  return opcode == Opcode::kWhile || opcode == Opcode::kConditional || opcode == Opcode::kOptimizationBarrier;
}

// Prints the lines of one computation. Values are named by opcode and position, so equal programs print
// alike.
class BodyPrinter {
 public:
  BodyPrinter(const Computation& computation, const ComputationNames& regions, std::string& text)
      : computation_(computation), regions_(regions), text_(text) {}

  void Print(bool packs_parameters) {
    Values parameters;
    for (Instruction* parameter : computation_.parameters) parameters.push_back(parameter->result());
    if (packs_parameters) {
      Define(parameters, "parameter", TupleText(ShapesOf(parameters)), "0");
    } else {
      for (Instruction* parameter : computation_.parameters) PrintInstruction(*parameter);
    }
    for (const std::unique_ptr<Instruction>& instruction : computation_.instructions) {
      if (instruction->opcode != Opcode::kParameter) PrintInstruction(*instruction);
    }
    const Values& results = computation_.results;
    if (results.size() != 1) Line(/*is_root=*/true, "tuple", TupleText(ShapesOf(results)), Names(results));
  }

 private:
  std::string Line(bool is_root, std::string_view opcode, std::string_view shape, std::string_view operands,
                   std::string_view fields = "") {
    std::string name = absl::StrCat(opcode, ".", line_count_++);
    absl::StrAppend(&text_, is_root ? "  ROOT " : "  ", name, " = ", shape, " ", opcode, "(", operands, ")",
                    fields.empty() ? "" : ", ", fields, "\n");
    return name;
  }

  // Prints a line that makes `values`, and if that takes a tuple, a line for each element.
  void Define(ValueSpan values, std::string_view opcode, std::string_view shape, std::string_view operands,
              std::string_view fields = "") {
    const bool is_root = values.size() == 1 && values == ValueSpan(computation_.results);
    const std::string name = Line(is_root, opcode, shape, operands, fields);
    if (values.size() == 1) {
      names_[values.front()] = name;
      return;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      Define({values[i]}, "get-tuple-element", values[i].shape().ToString(), name, absl::StrCat("index=", i));
    }
  }

  std::string Names(ValueSpan values) {
    return absl::StrJoin(values, ", ", [&](std::string* text, Value value) {
      // A dump of a module that a pass has broken should show the break.
      const auto found = names_.find(value);
      *text += found != names_.end() ? found->second : "<undefined>";
    });
  }

  std::string Packed(ValueSpan values) {
    if (values.size() == 1) return Names(values);
    return Line(/*is_root=*/false, "tuple", TupleText(ShapesOf(values)), Names(values));
  }

  std::string OperandsText(const Instruction& instruction) {
    const ValueSpan operands = instruction.operands;
    if (instruction.opcode == Opcode::kParameter) return absl::StrCat(instruction.get<Axis>().value);
    if (instruction.opcode == Opcode::kConstant) return LiteralText(instruction.get<Literal>());
    if (instruction.opcode != Opcode::kConditional) {
      return PacksOperands(instruction.opcode) ? Packed(operands) : Names(operands);
    }
    std::string text = Names(operands.first(1));
    const std::string shared = Packed(operands.subspan(1));
    for (size_t i = 0; i < instruction.regions.size(); ++i) absl::StrAppend(&text, ", ", shared);
    return text;
  }

  void WriteRegions(FieldWriter& fields, const Instruction& instruction) {
    const absl::Span<const std::string_view> attributes = RegionAttributes(instruction.opcode);
    std::vector<std::string_view> names;
    for (const std::shared_ptr<Computation>& region : instruction.regions) {
      names.push_back(regions_.at(region.get()));
    }
    if (instruction.opcode == Opcode::kConditional) {
      return fields.Add(attributes.front(), absl::StrCat("{", absl::StrJoin(names, ", "), "}"));
    }
    for (size_t i = 0; i < std::min(names.size(), attributes.size()); ++i) {
      fields.Add(attributes[i], names[i]);
    }
  }

  void PrintInstruction(Instruction& instruction) {
    FieldWriter fields(", ");
    WriteAttributes(fields, instruction);
    if (instruction.opcode == Opcode::kDynamicSlice) {
      fields.Required("dynamic_slice_sizes", instruction.shape().dimensions);
    }
    WriteRegions(fields, instruction);
    if (instruction.location != nullptr) {
      FieldWriter metadata(" ");
      WriteLocation(metadata, *instruction.location);
      fields.Add("metadata", absl::StrCat("{", metadata.text(), "}"));
    }
    const auto* call = std::get_if<CustomCall>(&instruction.attributes);
    const std::string shape =
        TupleText(instruction.shapes, call ? call->result_layouts : std::vector<Dimensions>());
    Define(instruction.results(), Name(instruction.opcode), shape, OperandsText(instruction), fields.text());
  }

  const Computation& computation_;
  const ComputationNames& regions_;
  std::string& text_;
  absl::flat_hash_map<Value, std::string> names_;
  int line_count_ = 0;
};

class ModulePrinter {
 public:
  std::string Print(const Module& module) {
    FieldWriter fields(", ");
    WriteBoundary(fields, module);
    absl::StrAppend(&text_, "HloModule ", Sanitized(module.name, "module"), fields.text().empty() ? "" : ", ",
                    fields.text(), "\n");
    PrintComputation(*module.entry, "ENTRY ", /*packs_parameters=*/false);
    return std::move(text_);
  }

 private:
  std::string UniqueName(const std::string& wanted) {
    std::string name = wanted;
    while (!last_suffixes_.emplace(name, 0).second) {
      name = absl::StrCat(wanted, ".", ++last_suffixes_[wanted]);
    }
    return name;
  }

  // Regions come before the computation that uses them.
  void PrintComputation(const Computation& computation, std::string_view prefix, bool packs_parameters) {
    if (names_.contains(&computation)) return;
    const std::string name = UniqueName(Sanitized(computation.name, prefix.empty() ? "region" : "main"));
    names_[&computation] = name;
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      for (const std::shared_ptr<Computation>& region : instruction->regions) {
        PrintComputation(*region, "", PacksOperands(instruction->opcode));
      }
    }
    absl::StrAppend(&text_, "\n", prefix, name, " {\n");
    BodyPrinter(computation, names_, text_).Print(packs_parameters);
    text_ += "}\n";
  }

  std::string text_;
  ComputationNames names_;
  absl::flat_hash_map<std::string, int> last_suffixes_;  // Has every name in use.
};

}  // namespace
}  // namespace text

std::string ToText(const Module& module) { return text::ModulePrinter().Print(module); }

}  // namespace kiln
