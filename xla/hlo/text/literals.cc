#include "xla/hlo/text/literals.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace kiln::text {
namespace {

std::string_view Open(Syntax syntax) { return syntax == Syntax::kHlo ? "{" : "["; }
std::string_view Close(Syntax syntax) { return syntax == Syntax::kHlo ? "}" : "]"; }

uint64_t MantissaMask(ElementType type) { return (uint64_t{1} << FormatOf(type).mantissa_bits) - 1; }

// A view of complex elements as pairs of real ones, so that each part keeps its exact bits.
Shape ComponentShape(const Shape& shape) {
  return {ComponentType(shape.type), {shape.element_count() * (IsComplex(shape.type) ? 2 : 1)}};
}

std::string FloatText(ElementType type, uint64_t bits, Syntax syntax) {
  const double value = DecodeFloat(type, bits);
  if (syntax == Syntax::kMlir && !std::isfinite(value)) return absl::StrFormat("0x%X", bits);
  if (std::isnan(value)) {
    const std::string_view word = std::signbit(value) ? "-nan" : "nan";
    if (EncodeFloat(type, value) == bits && (type != ElementType::kF64 || bits << 13 == 0)) {
      return std::string(word);
    }
    return absl::StrFormat("%s(0x%x)", word, bits & MantissaMask(type));
  }
  for (int digits = 6;; ++digits) {
    // MLIR insists on a decimal point.
    const std::string text = syntax == Syntax::kHlo ? absl::StrFormat("%.*g", digits, value)
                                                    : absl::StrFormat("%.*e", digits, value);
    double parsed = 0;
    if (digits == 17 || (absl::SimpleAtod(text, &parsed) && EncodeFloat(type, parsed) == bits)) return text;
  }
}

std::string ComponentText(const Literal& components, int64_t position, Syntax syntax) {
  const ElementType type = components.shape().type;
  if (IsFloat(type)) return FloatText(type, components.GetBits(position), syntax);
  if (IsSigned(type)) return absl::StrCat(components.GetInteger(position));
  if (IsUnsigned(type)) return absl::StrCat(components.GetBits(position));
  return components.GetBits(position) != 0 ? "true" : "false";
}

std::optional<uint64_t> FloatBits(Scanner& scanner, std::string_view word, ElementType type) {
  uint64_t bits = 0;
  if (word.starts_with("0x")) {
    const bool fits = absl::SimpleHexAtoi(word, &bits) && std::bit_width(bits) <= BitWidth(type);
    return fits ? std::optional(bits) : std::nullopt;
  }
  double value = 0;
  if (!absl::SimpleAtod(word, &value)) return std::nullopt;
  if (!std::isnan(value) || !scanner.Eat("(")) return EncodeFloat(type, value);
  if (!absl::SimpleHexAtoi(scanner.Name(), &bits) || bits == 0 || bits > MantissaMask(type)) {
    return std::nullopt;
  }
  scanner.Expect(")");
  return (EncodeFloat(type, value) & ~MantissaMask(type)) | bits;
}

std::optional<uint64_t> IntegerBits(std::string_view word, ElementType type) {
  if (type == ElementType::kPred && (word == "true" || word == "false")) return word == "true";
  const absl::int128 count = absl::int128(1) << BitWidth(type);
  const absl::int128 lowest = IsSigned(type) ? -count / 2 : 0;
  absl::int128 value = 0;
  if (!absl::SimpleAtoi(word, &value) || value < lowest || value >= lowest + count) return std::nullopt;
  return absl::Int128Low64(value);
}

class Writer {
 public:
  Writer(const Literal& literal, Syntax syntax)
      : components_(literal.Reinterpreted(ComponentShape(literal.shape()))),
        is_complex_(IsComplex(literal.shape().type)),
        syntax_(syntax) {}

  void Array(DimensionSpan sizes, std::string& text) {
    if (sizes.empty()) {
      const std::string first = ComponentText(components_, next_++, syntax_);
      text += is_complex_ ? absl::StrCat("(", first, ", ", ComponentText(components_, next_++, syntax_), ")")
                          : first;
      return;
    }
    text += Open(syntax_);
    for (int64_t i = 0; i < sizes.front(); ++i) {
      if (i > 0) text += ", ";
      Array(sizes.subspan(1), text);
    }
    text += Close(syntax_);
  }

 private:
  const Literal components_;
  const bool is_complex_;
  const Syntax syntax_;
  int64_t next_ = 0;
};

class Reader {
 public:
  Reader(Scanner& scanner, const Shape& shape, Syntax syntax)
      : scanner_(scanner),
        components_(ComponentShape(shape)),
        is_complex_(IsComplex(shape.type)),
        syntax_(syntax) {}

  void Array(DimensionSpan sizes) {
    if (sizes.empty()) return Element();
    const size_t start = scanner_.Position();
    int64_t count = 0;
    scanner_.List(Open(syntax_), Close(syntax_), [&] {
      if (++count > sizes.front()) {
        return scanner_.Fail("this dimension has only ", sizes.front(), " elements");
      }
      Array(sizes.subspan(1));
    });
    const bool is_empty_array = count == 0 && Product(sizes) == 0;
    if (count < sizes.front() && !is_empty_array) {
      scanner_.FailAt(start, "expected ", sizes.front(), " elements, found ", count);
    }
  }

  const Literal& components() const { return components_; }

 private:
  void Element() {
    if (!is_complex_) return Component();
    scanner_.Expect("(");
    Component();
    scanner_.Expect(",");
    Component();
    scanner_.Expect(")");
  }

  void Component() {
    const ElementType type = components_.shape().type;
    const size_t start = scanner_.Position();
    const std::string_view word = scanner_.TakeWhile([](char c) { return IsNameCharacter(c) || c == '+'; });
    const std::optional<uint64_t> bits =
        IsFloat(type) ? FloatBits(scanner_, word, type) : IntegerBits(word, type);
    if (bits) return components_.SetBits(next_++, *bits);
    scanner_.Seek(start);
    scanner_.FailExpecting(absl::StrCat("a value of type ", type));
  }

  Scanner& scanner_;
  Literal components_;
  const bool is_complex_;
  const Syntax syntax_;
  int64_t next_ = 0;
};

}  // namespace

std::string LiteralText(const Literal& literal, Syntax syntax) {
  // XLA wants brackets for every row of an empty array, but there can be any number of those.
  constexpr int64_t kMostEmptyRows = 1 << 10;
  const Dimensions& sizes = literal.shape().dimensions;
  const auto empty = std::ranges::find(sizes, 0);
  if (empty != sizes.end() && Product(DimensionSpan(sizes).first(empty - sizes.begin())) > kMostEmptyRows) {
    return absl::StrCat(Open(syntax), Close(syntax));
  }
  std::string text;
  Writer(literal, syntax).Array(literal.shape().dimensions, text);
  return text;
}

Literal ParseLiteral(Scanner& scanner, const Shape& shape, Syntax syntax) {
  if (scanner.Sees("{...}")) {
    scanner.Fail("XLA left out the values of this constant; dump again with --xla_dump_large_constants");
  }
  if (shape.type == ElementType::kToken) scanner.Fail("a token cannot be a constant");
  // Refuse before allocating.
  if (scanner.ok() && shape.element_count() > std::ssize(scanner.Rest())) {
    scanner.Fail("the text is too short to hold the values of ", shape);
  }
  if (!scanner.ok()) return {};
  Reader reader(scanner, shape, syntax);
  reader.Array(shape.dimensions);
  return reader.components().Reinterpreted(shape);
}

}  // namespace kiln::text
