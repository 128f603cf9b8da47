#include "xla/hlo/text/forms.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "xla/hlo/text/fields.h"
#include "xla/hlo/text/foreign_attributes.h"

namespace kiln::text {
namespace {

// A few numbers for each dimension: "1_1x0_2".
using Grid = std::vector<Dimensions>;

struct GridForm {
  size_t fewest, most;  // Numbers for a dimension.

  static std::string Print(const Grid& grid) {
    return absl::StrJoin(grid, "x",
                         [](std::string* text, const Dimensions& row) { *text += absl::StrJoin(row, "_"); });
  }

  void Parse(Scanner& scanner, Grid& grid) const {
    const auto eat_adjacent = [&](std::string_view symbol) {
      return scanner.RestWithSpace().starts_with(symbol) && scanner.Eat(symbol);
    };
    grid.clear();
    do {
      Dimensions& row = grid.emplace_back(1, scanner.Integer());
      while (row.size() < most && eat_adjacent("_")) row.push_back(scanner.Integer());
      if (row.size() < fewest) scanner.FailExpecting("'_'");
      row.resize(most);
    } while (eat_adjacent("x"));
  }
};

// Each field of a window holds one or two of a dimension's numbers.
using WindowNumbers = std::array<int64_t, 7>;

struct WindowField {
  std::string_view name;
  size_t first, count;
};

constexpr WindowField kWindowFields[] = {{"size", 0, 1},       {"stride", 1, 1},     {"pad", 2, 2},
                                         {"lhs_dilate", 4, 1}, {"rhs_dilate", 5, 1}, {"rhs_reversal", 6, 1}};

WindowNumbers NumbersOf(const WindowDimension& d) {
  return {d.size, d.stride, d.padding_low, d.padding_high, d.base_dilation, d.window_dilation, d.reversed};
}

WindowDimension DimensionOf(const WindowNumbers& n) {
  return {n[0], n[1], n[2], n[3], n[4], n[5], n[6] != 0};
}

Grid GridOf(const Window& window, const WindowField& field) {
  Grid grid;
  for (const WindowDimension& dimension : window.dimensions) {
    const WindowNumbers numbers = NumbersOf(dimension);
    grid.emplace_back(numbers.begin() + field.first, numbers.begin() + field.first + field.count);
  }
  return grid;
}

// The labels of a convolution's dimensions, in the order of its layouts.
constexpr std::string_view kDataLabels = "bf0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kKernelLabels = "oi0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

std::string LabelsText(const Dimensions& layout, std::string_view labels) {
  std::string text;
  for (int64_t dimension = 0; dimension < std::ssize(layout); ++dimension) {
    const size_t role = std::ranges::find(layout, dimension) - layout.begin();
    text += role < labels.size() ? labels[role] : '?';
  }
  return text;
}

Dimensions ParseLabels(Scanner& scanner, std::string_view labels) {
  const size_t start = scanner.Position();
  const std::string_view text = scanner.TakeWhile([](char c) { return absl::ascii_isalnum(c); });
  labels = labels.substr(0, std::max<size_t>(text.size(), 2));
  if (!std::ranges::is_permutation(text, labels)) {
    scanner.FailAt(start, "expected the labels '", labels, "' in some order");
  }
  Dimensions layout;
  for (char label : labels) layout.push_back(static_cast<int64_t>(text.find(label)));
  return layout;
}

constexpr std::string_view kAlgorithms[] = {"unset", "dot_any_f8_any_f8_f32_fast_accum", "dot_tf32_tf32_f32",
                                            "dot_f32_f32_f32"};

}  // namespace

size_t WordForm::ParseIndex(Scanner& scanner) const {
  for (size_t i = 0; i < words.size(); ++i) {
    if (scanner.EatKeyword(words[i])) return i;
  }
  scanner.FailExpecting(absl::StrCat("one of ", absl::StrJoin(words, ", ")));
  return 0;
}

std::string OneDimensionForm::Print(int64_t dimension) { return Plain::Print(Dimensions{dimension}); }

void OneDimensionForm::Parse(Scanner& scanner, int64_t& dimension) {
  scanner.Expect("{");
  dimension = scanner.Integer();
  scanner.Expect("}");
}

std::string SliceForm::Print(const SliceBounds& bounds) {
  std::string text;
  for (size_t i = 0; i < bounds.starts.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? ", [" : "[", bounds.starts[i], ":", bounds.limits[i],
                    bounds.strides[i] != 1 ? absl::StrCat(":", bounds.strides[i]) : "", "]");
  }
  return absl::StrCat("{", text, "}");
}

void SliceForm::Parse(Scanner& scanner, SliceBounds& bounds) {
  scanner.List("{", "}", [&] {
    scanner.Expect("[");
    bounds.starts.push_back(scanner.Integer());
    scanner.Expect(":");
    bounds.limits.push_back(scanner.Integer());
    bounds.strides.push_back(scanner.Eat(":") ? scanner.Integer() : 1);
    scanner.Expect("]");
  });
}

std::string PaddingForm::Print(const Padding& padding) {
  const bool has_interior = padding.interior != Dimensions(padding.low.size(), 0);
  Grid grid;
  for (size_t i = 0; i < padding.low.size(); ++i) {
    grid.push_back({padding.low[i], padding.high[i]});
    if (has_interior) grid.back().push_back(padding.interior[i]);
  }
  return GridForm::Print(grid);
}

void PaddingForm::Parse(Scanner& scanner, Padding& padding) {
  Grid grid;
  GridForm{2, 3}.Parse(scanner, grid);
  for (const Dimensions& row : grid) {
    padding.low.push_back(row[0]);
    padding.high.push_back(row[1]);
    padding.interior.push_back(row[2]);
  }
}

std::string WindowForm::Print(const Window& window) {
  const Window defaults{std::vector<WindowDimension>(window.dimensions.size())};
  FieldWriter fields(" ");
  for (const WindowField& field : kWindowFields) {
    // The sizes give the rank, so they are never left out.
    fields.Optional(field.name, GridOf(window, field), field.first > 0 ? GridOf(defaults, field) : Grid(),
                    GridForm{});
  }
  return absl::StrCat("{", fields.text(), "}");
}

void WindowForm::Parse(Scanner& scanner, Window& window) {
  const size_t start = scanner.Position();
  FieldReader fields = FieldReader::Braced(scanner);
  for (const WindowField& field : kWindowFields) {
    Grid grid;
    fields.Optional(field.name, grid, GridOf(window, field), GridForm{field.count, field.count});
    if (field.first == 0) window.dimensions.resize(grid.size());
    if (grid.size() != window.dimensions.size()) {
      return scanner.FailAt(start, "'", field.name, "' and 'size' must have the same number of dimensions");
    }
    for (size_t i = 0; i < grid.size(); ++i) {
      WindowNumbers numbers = NumbersOf(window.dimensions[i]);
      std::ranges::copy(grid[i], numbers.begin() + field.first);
      window.dimensions[i] = DimensionOf(numbers);
    }
  }
  fields.Finish();
}

std::string LabelsForm::Print(const Convolution& convolution) {
  return absl::StrCat(LabelsText(convolution.input_layout, kDataLabels), "_",
                      LabelsText(convolution.kernel_layout, kKernelLabels), "->",
                      LabelsText(convolution.output_layout, kDataLabels));
}

void LabelsForm::Parse(Scanner& scanner, Convolution& convolution) {
  convolution.input_layout = ParseLabels(scanner, kDataLabels);
  scanner.Expect("_");
  convolution.kernel_layout = ParseLabels(scanner, kKernelLabels);
  scanner.Expect("->");
  convolution.output_layout = ParseLabels(scanner, kDataLabels);
}

std::string PrecisionForm::Print(bool highest) { return highest ? "{highest,highest}" : "{default,default}"; }

void PrecisionForm::Parse(Scanner& scanner, bool& highest) {
  static constexpr std::string_view kWords[] = {"default", "high", "highest"};
  scanner.List("{", "}", [&] { highest |= WordForm{kWords}.ParseIndex(scanner) > 0; });
}

std::string AlgorithmForm::Print(DotAlgorithm algorithm) { return WordForm{kAlgorithms}.Print(algorithm); }

void AlgorithmForm::Parse(Scanner& scanner, DotAlgorithm& algorithm) {
  const auto* found = std::ranges::find(kAlgorithms, scanner.Name());
  algorithm =
      found == std::end(kAlgorithms) ? DotAlgorithm::kOther : static_cast<DotAlgorithm>(found - kAlgorithms);
}

std::string LayoutsForm::Print(const std::vector<Dimensions>& layouts) const {
  return absl::StrCat("{", ShapeListText(shapes, layouts), "}");
}

void LayoutsForm::Parse(Scanner& scanner, std::vector<Dimensions>& layouts) const {
  const size_t start = scanner.Position();
  Tree all{.is_tuple = true};
  scanner.List("{", "}", [&] { all.elements.push_back(ParseShape(scanner)); });
  if (all.LeafShapes() != shapes) scanner.FailAt(start, "expected layouts for ", TupleText(shapes));
  layouts = all.LeafLayouts();
}

int64_t ParseOperandLeaf(Scanner& scanner, const Tree& operands, const LeafPaths& paths) {
  scanner.Expect("(");
  const size_t start = scanner.Position();
  const int64_t operand = scanner.Integer();
  if (operand < 0 || operand >= std::ssize(operands.elements)) {
    scanner.FailAt(start, "there is no input number ", operand);
    return 0;
  }
  scanner.Expect(",");
  const int64_t leaf = paths.Parse(scanner, operands.elements[operand]);
  if (scanner.Eat(",")) scanner.Name();
  scanner.Expect(")");
  return leaf;
}

std::string AliasesForm::Print(const Aliases& aliases) const {
  const auto print = [&](std::string* text, const auto& alias) {
    absl::StrAppend(text, result.is_tuple ? absl::StrCat("{", alias.first, "}") : "{}", ": (", alias.second,
                    ", {})");
  };
  return absl::StrCat("{", absl::StrJoin(aliases, ", ", print), "}");
}

void AliasesForm::Parse(Scanner& scanner, Aliases& aliases) const {
  const LeafPaths result_paths(result), operand_paths(operands);
  scanner.List("{", "}", [&] {
    const int64_t result_leaf = result_paths.Parse(scanner, result);
    scanner.Expect(":");
    aliases.emplace_back(result_leaf, ParseOperandLeaf(scanner, operands, operand_paths));
  });
}

std::string DictionaryForm::Print(const ForeignDictionary& dictionary) { return DictionaryText(dictionary); }

void DictionaryForm::Parse(Scanner& scanner, ForeignDictionary& dictionary) {
  if (!scanner.Sees("\"")) {
    dictionary = ParseDictionary(scanner);
    return;
  }
  const size_t start = scanner.Position();
  const std::string text = scanner.String();
  Scanner inner(text, "the string");
  if (!inner.AtEnd()) dictionary = ParseDictionary(inner);
  if (scanner.Check(start, inner.status())) scanner.Expand(inner.expanded_bytes());
}

std::string OpaqueForm::Print(const std::string& bytes) { return Plain::Print(bytes); }

void OpaqueForm::Parse(Scanner& scanner, std::string& bytes) {
  bytes = scanner.Sees("\"") ? scanner.String() : std::string(scanner.Blob());
}

}  // namespace kiln::text
