// How the compound values of attributes are written. See fields.h for what a form is.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "xla/hlo/attributes.h"
#include "xla/hlo/text/scanner.h"
#include "xla/hlo/text/tree.h"

namespace kiln::text {

// An enumerator or a small number, as the word at that position.
struct WordForm {
  absl::Span<const std::string_view> words;

  std::string Print(auto value) const { return std::string(words[static_cast<size_t>(value)]); }
  template <typename Type>
  void Parse(Scanner& scanner, Type& value) const {
    value = static_cast<Type>(ParseIndex(scanner));
  }
  size_t ParseIndex(Scanner& scanner) const;
};

struct OneDimensionForm {  // {1}
  static std::string Print(int64_t dimension);
  static void Parse(Scanner& scanner, int64_t& dimension);
};

struct SliceForm {  // {[0:4], [1:7:2]}
  static std::string Print(const SliceBounds& bounds);
  static void Parse(Scanner& scanner, SliceBounds& bounds);
};

struct PaddingForm {  // 1_1x0_2_1
  static std::string Print(const Padding& padding);
  static void Parse(Scanner& scanner, Padding& padding);
};

struct WindowForm {  // {size=3x3 stride=2x1 pad=1_1x0_2}
  static std::string Print(const Window& window);
  static void Parse(Scanner& scanner, Window& window);
};

struct LabelsForm {  // bf01_oi01->bf01
  static std::string Print(const Convolution& convolution);
  static void Parse(Scanner& scanner, Convolution& convolution);
};

struct PrecisionForm {  // {highest,highest}
  static std::string Print(bool highest);
  static void Parse(Scanner& scanner, bool& highest);
};

struct AlgorithmForm {  // dot_tf32_tf32_f32
  static std::string Print(DotAlgorithm algorithm);
  static void Parse(Scanner& scanner, DotAlgorithm& algorithm);
};

struct LayoutsForm {  // {f32[4,4]{0,1}, s32[]}
  Shapes shapes;

  std::string Print(const std::vector<Dimensions>& layouts) const;
  void Parse(Scanner& scanner, std::vector<Dimensions>& layouts) const;
};

using Aliases = std::vector<std::pair<int64_t, int64_t>>;  // Positions among the leaves: result, operand.

struct AliasesForm {  // {{1}: (0, {})}
  const Tree& result;
  const Tree& operands;  // A tuple.

  std::string Print(const Aliases& aliases) const;
  void Parse(Scanner& scanner, Aliases& aliases) const;
};

// Reads "(operand, {path})" or "(operand, {path}, kind)", and returns a position among all operands' leaves.
int64_t ParseOperandLeaf(Scanner& scanner, const Tree& operands, const LeafPaths& paths);

struct DictionaryForm {  // {uplo = 76 : ui8}
  static std::string Print(const ForeignDictionary& dictionary);
  static void Parse(Scanner& scanner, ForeignDictionary& dictionary);
};

struct OpaqueForm {  // A string, or JSON as it stands.
  static std::string Print(const std::string& bytes);
  static void Parse(Scanner& scanner, std::string& bytes);
};

}  // namespace kiln::text
