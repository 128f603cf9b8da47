#include "xla/kernel/text.h"

#include <array>
#include <cstdlib>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace kiln {
namespace {

using Kind = Node::Kind;

std::string VariableName(int64_t number) {
  return number < kFirstTileVariable ? absl::StrCat("i", number)
                                     : absl::StrCat("t", number - kFirstTileVariable);
}

// Enough digits, or bits, to tell any two constants apart.
std::string ConstantText(const Node& node) {
  if (IsComplex(node.type)) return absl::StrFormat("%v(0x%x, 0x%x)", node.type, node.number, node.detail);
  if (!IsFloat(node.type)) return absl::StrCat(node.type, "(", node.literal().GetInteger(0), ")");
  const double value = DecodeFloat(node.type, node.number);
  if (value != value) return absl::StrFormat("%v(nan 0x%x)", node.type, node.number);
  return absl::StrFormat("%v(%.*g)", node.type, node.type == ElementType::kF64 ? 17 : 9, value);
}

class Printer {
 public:
  explicit Printer(absl::Span<const Array> arrays = {}) : arrays_(arrays) {}

  // The arrays that have been named, by number.
  const std::vector<ArrayId>& arrays() const { return declared_; }

  std::string IndexText(const Index& index) {
    std::string text;
    const auto append = [&](int64_t coefficient, std::string_view atom) {
      absl::StrAppend(&text, coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + "));
      if (atom.empty() || std::abs(coefficient) != 1) {
        absl::StrAppend(&text, std::abs(coefficient), atom.empty() ? "" : "*");
      }
      absl::StrAppend(&text, atom);
    };
    for (const auto& [atom, coefficient] : index.terms()) append(coefficient, Name(atom));
    if (index.constant() != 0 || text.empty()) append(index.constant(), "");
    return text;
  }

  void Print(absl::Span<const Step> steps) {
    for (const Step& step : steps) Print(step);
  }

  // A function takes the arrays that it writes last, so its text must say which they are.
  std::string Finish(absl::Span<const Step> steps) {
    absl::flat_hash_set<ArrayId> written;
    for (const Step& step : steps) written.insert(step.writes.begin(), step.writes.end());
    std::string text;
    for (const ArrayId id : declared_) {
      const Array& array = arrays_[id];
      absl::StrAppend(&text, ArrayName(id), ": ", array.type, "[", array.size, "]",
                      array.place == Array::Place::kPrivate ? " private" : "",
                      written.contains(id) ? " out\n" : "\n");
    }
    return text + body_;
  }

 private:
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    body_.append(static_cast<size_t>(2) * depth_, ' ');
    absl::StrAppend(&body_, pieces..., "\n");
  }

  void Nested(std::string_view header, absl::FunctionRef<void()> body) {
    Line(header, " {");
    ++depth_;
    body();
    --depth_;
    Line("}");
  }

  std::string ArrayName(ArrayId array) {
    const auto [entry, added] = array_numbers_.emplace(array, declared_.size());
    if (added) declared_.push_back(array);
    return absl::StrCat("a", entry->second);
  }

  std::string ArrayNames(absl::Span<const ArrayId> arrays) {
    return absl::StrJoin(arrays, ", ", [&](std::string* out, ArrayId array) { *out += ArrayName(array); });
  }

  std::string Names(NodeSpan nodes) {
    return absl::StrJoin(nodes, ", ", [&](std::string* out, const Node* node) { *out += Name(node); });
  }

  std::string Element(ArrayId array, const Index& position, const Node* guard) {
    std::string text = ArrayName(array);
    absl::StrAppend(&text, "[", IndexText(position));
    return absl::StrCat(text, guard ? " if " + Name(guard) : "", "]");
  }

  // How to refer to the node. Prints its definition first, if it needs one.
  std::string Name(const Node* node) {
    switch (node->kind) {
      case Kind::kVariable: return VariableName(node->number);
      case Kind::kQuotient:
      case Kind::kRemainder:
        // Written out in full, nested divisions could take exponential space.
        if (node->index.is_affine()) return absl::StrCat("(", Definition(*node), ")");
        break;
      case Kind::kConstant: return ConstantText(*node);
      case Kind::kArgument: return absl::StrCat("$", node->number);
      default: break;
    }
    if (!node_numbers_.contains(node)) {
      const std::string definition = Definition(*node);
      Line("%", node_numbers_.size(), " = ", definition);
      node_numbers_.emplace(node, node_numbers_.size());
    }
    return absl::StrCat("%", node_numbers_.at(node));
  }

  std::string Definition(const Node& node) {
    switch (node.kind) {
      case Kind::kQuotient: return absl::StrCat("(", IndexText(node.index), ") / ", node.number);
      case Kind::kRemainder: return absl::StrCat("(", IndexText(node.index), ") % ", node.number);
      case Kind::kIndexOf:
        return absl::StrCat("index ", Names(node.operands), " in ", node.range.low, "..", node.range.high);
      case Kind::kIndexValue: return absl::StrCat(node.type, " ", IndexText(node.index));
      case Kind::kInRange: return absl::StrCat("0 <= ", IndexText(node.index), " < ", node.number);
      case Kind::kLoad: {
        const std::string element = Element(node.array(), node.index, node.guard());
        const bool reinterprets = !arrays_.empty() && node.type != arrays_[node.array()].type;
        return reinterprets ? absl::StrCat(element, " as ", node.type) : element;
      }
      default: break;
    }
    std::string text = absl::StrCat(node.type, " ", node.opcode, " ", Names(node.operands));
    if (node.opcode == Opcode::kCompare) {
      constexpr std::array kDirections = {"eq", "ne", "lt", "le", "gt", "ge"};
      absl::StrAppend(&text, ", ", kDirections[node.number], node.detail ? " in total order" : "");
    }
    if (node.opcode == Opcode::kReducePrecision) absl::StrAppend(&text, ", e", node.number, "m", node.detail);
    return text;
  }

  void Print(const Stage& stage) {
    constexpr std::array kStageKinds = {"map", "reduce", "scan", "product", "transpose"};
    constexpr std::array kLoopKinds = {"", " combined", " sequential"};
    std::string header = kStageKinds[static_cast<int>(stage.kind)];
    for (int i = 0; i < stage.loop_count(); ++i) {
      const Loop& loop = stage.loops[i];
      absl::StrAppend(&header, i ? ", " : " ", VariableName(i), " < ", loop.extent,
                      kLoopKinds[static_cast<int>(loop.kind)]);
      if (loop.ragged_axis >= 0) {
        absl::StrAppend(&header, " (", loop.last_extent, " in the last t", loop.ragged_axis, ")");
      }
    }
    node_numbers_.clear();
    Nested(header, [&] {
      const Combiner& combiner = stage.combiner;
      if (!combiner.results.empty()) {
        const std::string results = Names(combiner.results);
        Line("combine by ", results, " from ", Names(combiner.identity),
             stage.ReducesInOrder() ? " in order" : "");
        if (!combiner.merges.empty() && combiner.merges != combiner.results) {
          Line("merge by ", Names(combiner.merges));
        }
      }
      for (const Store& store : stage.stores) {
        const std::string value = Name(store.value);
        Line(Element(store.array, store.position, store.guard), " = ", value);
      }
    });
  }

  void Print(const Step& step) {
    const auto print_transfer = [&](std::string_view name) {
      const std::string reads = ArrayNames(step.reads);
      Line(ArrayNames(step.writes), " = ", name, " ", reads);
    };
    switch (step.kind) {
      case Step::Kind::kKernel: {
        std::string header = "kernel";
        for (size_t i = 0; i < step.tile_counts.size(); ++i) {
          absl::StrAppend(&header, i ? ", t" : " t", i, " < ", step.tile_counts[i]);
        }
        return Nested(header, [&] {
          for (const Stage& stage : step.stages) Print(stage);
        });
      }
      case Step::Kind::kLibrary: return print_transfer(kiln::Name(step.instruction->opcode));
      case Step::Kind::kCopy: return print_transfer("copy");
      case Step::Kind::kSwap: return Line("swap ", ArrayNames(step.writes));
      case Step::Kind::kWhile:
        return Nested("loop", [&] {
          Print(step.blocks[0]);
          Line("break unless ", ArrayName(step.selector));
          Print(step.blocks[1]);
        });
      case Step::Kind::kFunction: return Nested("function", [&] { Print(step.blocks[0]); });
      case Step::Kind::kConditional:
        return Nested("switch " + ArrayName(step.selector), [&] {
          for (const Block& block : step.blocks) Nested("case", [&] { Print(block); });
        });
    }
  }

  absl::Span<const Array> arrays_;
  std::vector<ArrayId> declared_;
  absl::flat_hash_map<ArrayId, int> array_numbers_;
  absl::flat_hash_map<const Node*, int> node_numbers_;
  std::string body_;
  int depth_ = 0;
};

}  // namespace

std::string ToText(const Index& index) { return Printer().IndexText(index); }

std::string ToCanonicalText(const Program& program, absl::Span<const Step> steps,
                            std::vector<ArrayId>& arrays) {
  Printer printer(program.arrays);
  printer.Print(steps);
  arrays = printer.arrays();
  return printer.Finish(steps);
}

}  // namespace kiln
