#include "xla/hlo/text/foreign_attributes.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "xla/base/limits.h"
#include "xla/hlo/text/literals.h"

namespace kiln::text {
namespace {

std::string TypeText(ElementType type) {
  if (IsComplex(type)) return absl::StrCat("complex<", ComponentType(type), ">");
  if (!IsFloat(type)) return absl::StrCat(IsUnsigned(type) ? "ui" : "i", BitWidth(type));
  return BitWidth(type) > 8 ? std::string(Name(type)) : "f" + absl::AsciiStrToUpper(Name(type).substr(1));
}

ElementType ParseType(Scanner& scanner) {
  for (int i = 0; i < static_cast<int>(ElementType::kToken); ++i) {
    const auto type = static_cast<ElementType>(i);
    const std::string text = TypeText(type);
    if (IsComplex(type) ? scanner.Eat(text) : scanner.EatKeyword(text)) return type;
    if (IsSigned(type) && scanner.EatKeyword("s" + text)) return type;
  }
  scanner.FailExpecting("an element type");
  return ElementType::kPred;
}

// MLIR escapes a byte as a backslash and two hexadecimal digits.
std::string StringText(std::string_view value) {
  std::string text = "\"";
  for (unsigned char c : value) {
    const bool is_plain = absl::ascii_isprint(c) && c != '"' && c != '\\';
    text += is_plain ? std::string(1, c) : absl::StrFormat("\\%02X", c);
  }
  return text + "\"";
}

std::string ParseString(Scanner& scanner) {
  const std::string_view text = scanner.Quoted();
  std::string value;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\') {
      value += text[i];
    } else if (std::string byte; absl::HexStringToBytes(text.substr(i + 1, 2), &byte)) {
      value += byte;
      i += 2;
    } else {
      const char escaped = text[++i];
      value += escaped == 'n' ? '\n' : escaped == 't' ? '\t' : escaped;
    }
  }
  return value;
}

std::string ValueText(const std::string& value) { return StringText(value); }
std::string ValueText(const ForeignDictionary& value) { return DictionaryText(value); }
std::string ValueText(const Literal& value) {
  const Shape& shape = value.shape();
  const bool repeats =
      value.IsSplat() && shape.element_count() > 1 && shape.element_count() <= kMaxRepeatedElements;
  const std::string text = LiteralText(
      repeats ? Literal({shape.type}, value.bytes().first(ByteWidth(shape.type))) : value, Syntax::kMlir);
  if (shape == Shape{ElementType::kPred}) return text;
  if (shape.rank() == 0 && !IsComplex(shape.type)) return absl::StrCat(text, " : ", TypeText(shape.type));
  std::string sizes;
  for (int64_t size : shape.dimensions) absl::StrAppend(&sizes, size, "x");
  return absl::StrCat("dense<", shape.element_count() > 0 ? text : "", "> : tensor<", sizes,
                      TypeText(shape.type), ">");
}

// Reads a value whose type came after it, and returns to where the scanner was.
Literal ParseEarlier(Scanner& scanner, size_t start, const Shape& shape) {
  const size_t end = scanner.Position();
  scanner.Seek(start);
  Literal literal = ParseLiteral(scanner, shape, Syntax::kMlir);
  scanner.Seek(end);
  return literal;
}

// "1", "2.5 : f32" or "true".
Literal ParseScalar(Scanner& scanner) {
  const size_t start = scanner.Position();
  const std::string_view word = scanner.TakeWhile([](char c) { return IsNameCharacter(c) || c == '+'; });
  ElementType type = absl::StrContains(word, '.') ? ElementType::kF64 : ElementType::kS64;
  if (word == "true" || word == "false") type = ElementType::kPred;
  if (scanner.Eat(":")) type = ParseType(scanner);
  return ParseEarlier(scanner, start, {type});
}

Literal FromBytes(const Shape& shape, std::string_view bytes) {
  return {shape, {reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()}};
}

std::string_view BytesOf(const Literal& literal) {
  return {reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size()};
}

// What follows "array<": "i32: 1, 2>".
Literal ParseArray(Scanner& scanner) {
  const ElementType type = ParseType(scanner);
  std::string bytes;
  if (!scanner.Eat(">")) {
    scanner.List(":", ">", [&] { bytes += BytesOf(ParseLiteral(scanner, {type}, Syntax::kMlir)); });
  }
  return FromBytes({type, {std::ssize(bytes) / ByteWidth(type)}}, bytes);
}

Literal ParseRepeated(Scanner& scanner, size_t start, const Shape& shape) {
  if (shape.element_count() > kMaxRepeatedElements) {
    scanner.FailAt(start, "one value cannot fill ", shape, "; the limit is ", kMaxRepeatedElements,
                   " elements");
  }
  const Literal element = ParseEarlier(scanner, start, {shape.type});
  if (!scanner.Expand(shape.byte_size())) return {};
  Literal repeated(shape);
  std::byte* const data = repeated.mutable_data();
  const int64_t size = shape.byte_size();
  if (size > 0) std::ranges::copy(element.bytes(), data);
  for (int64_t done = ByteWidth(shape.type); done < size; done *= 2) {
    std::copy_n(data, std::min(done, size - done), data + done);
  }
  return repeated;
}

// What follows "dense<": a list, one value for all elements, or a string of hexadecimal bytes; then the type.
Literal ParseTensor(Scanner& scanner) {
  const size_t start = scanner.Position();
  const std::string_view body = scanner.TakeWhile([](char c) { return c != '>'; });
  for (std::string_view symbol : {">", ":", "tensor<"}) scanner.Expect(symbol);
  Shape shape;
  while (!scanner.AtEnd() && absl::ascii_isdigit(scanner.Rest().front())) {
    shape.dimensions.push_back(scanner.Integer());
    scanner.Expect("x");
  }
  shape.type = ParseType(scanner);
  scanner.Expect(">");
  if (!scanner.Check(start, CheckLimits(shape))) return {};
  if (body.starts_with('[')) return ParseEarlier(scanner, start, shape);

  if (!body.empty() && !body.starts_with('"')) return ParseRepeated(scanner, start, shape);

  std::string bytes;
  if (body.starts_with("\"0x") && !absl::HexStringToBytes(body.substr(3, body.size() - 4), &bytes))
    bytes.clear();
  const auto fits = [&](unsigned char byte) { return std::bit_width(byte) <= BitWidth(shape.type); };
  if (std::ssize(bytes) == shape.byte_size() && std::ranges::all_of(bytes, fits))
    return FromBytes(shape, bytes);
  scanner.FailAt(start, "expected the values of ", shape);
  return {};
}

ForeignDictionary ParseNestedDictionary(Scanner& scanner, int depth) {
  if (depth > kMaxValueDepth) scanner.Fail("dictionaries nest more than ", kMaxValueDepth, " deep");
  const size_t start = scanner.Position();
  ForeignDictionary dictionary;
  scanner.List("{", "}", [&] {
    ForeignAttribute& attribute = dictionary.emplace_back();
    attribute.name = scanner.Sees("\"") ? ParseString(scanner) : std::string(scanner.Name());
    scanner.Expect("=");
    if (scanner.Sees("\"")) {
      attribute.value = ParseString(scanner);
    } else if (scanner.Sees("{")) {
      attribute.value = ParseNestedDictionary(scanner, depth + 1);
    } else if (scanner.Eat("array<")) {
      attribute.value = ParseArray(scanner);
    } else {
      attribute.value = scanner.Eat("dense<") ? ParseTensor(scanner) : ParseScalar(scanner);
    }
  });
  std::ranges::sort(dictionary, {}, &ForeignAttribute::name);
  const auto twice = std::ranges::adjacent_find(dictionary, {}, &ForeignAttribute::name);
  if (twice != dictionary.end()) scanner.FailAt(start, StringText(twice->name), " is given twice");
  return dictionary;
}

}  // namespace

std::string DictionaryText(const ForeignDictionary& dictionary) {
  std::string text;
  for (const auto& [name, value] : dictionary) {
    const bool is_bare = !name.empty() && !absl::ascii_isdigit(name.front()) &&
                         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
    absl::StrAppend(&text, text.empty() ? "" : ", ", is_bare ? name : StringText(name), " = ",
                    std::visit([](const auto& kind) { return ValueText(kind); }, value));
  }
  return absl::StrCat("{", text, "}");
}

ForeignDictionary ParseDictionary(Scanner& scanner) { return ParseNestedDictionary(scanner, 0); }

}  // namespace kiln::text
