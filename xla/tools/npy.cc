#include "xla/tools/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kPreambleSize = kMagic.size() + 2;  // With the version.

// NumPy's name for the type, less the byte order: "f4".
std::string TypeCode(ElementType type) {
  std::string_view letter = "V";
  if (type == ElementType::kPred) letter = "b";
  if (IsInteger(type) && BitWidth(type) >= 8) letter = IsSigned(type) ? "i" : "u";
  if (IsFloat(type) && BitWidth(type) >= 16 && type != ElementType::kBF16) letter = "f";
  if (IsComplex(type)) letter = "c";
  return absl::StrCat(letter, ByteWidth(type));
}

absl::StatusOr<ElementType> TypeOf(std::string_view description, ElementType raw_type) {
  KILN_REQUIRE(!description.starts_with('>'), "big-endian arrays are not supported");
  std::string_view code = description.substr(description.find_first_of("<|=") == 0 ? 1 : 0);
  if (code == "f1") code = "V1";  // What ml_dtypes writes for float8_e5m2.
  if (code == TypeCode(raw_type)) return raw_type;
  for (int i = 0; i < static_cast<int>(ElementType::kToken) && !code.starts_with('V'); ++i) {
    if (code == TypeCode(static_cast<ElementType>(i))) return static_cast<ElementType>(i);
  }
  return InvalidArgument("cannot read NumPy type '", description, "' as ", raw_type);
}

struct Header {
  std::string_view description;
  bool is_column_major = false;
  Dimensions sizes;
};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
absl::StatusOr<Header> ParseHeader(std::string_view dictionary) {
  text::Scanner scanner(dictionary, "its header");
  const auto quoted = [&] {
    scanner.Expect("'");
    const std::string_view word = scanner.TakeWhile([](char c) { return c != '\''; });
    scanner.Expect("'");
    return word;
  };
  Header header;
  scanner.List("{", "}", [&] {
    if (scanner.Sees("}")) return;
    const std::string_view key = quoted();
    scanner.Expect(":");
    if (key == "descr") header.description = quoted();
    if (key == "fortran_order") header.is_column_major = scanner.Name() == "True";
    if (key != "shape") return;
    scanner.List("(", ")", [&] {
      if (!scanner.Sees(")")) header.sizes.push_back(scanner.Integer());
    });
  });
  KILN_RETURN_IF_ERROR(scanner.status());
  return header;
}

Literal FromColumnMajor(const Shape& shape, std::string_view data) {
  Literal literal(shape);
  const Dimensions strides = RowMajorStrides(shape.dimensions);
  const int width = ByteWidth(shape.type);
  for (int64_t source = 0; source < shape.element_count(); ++source) {
    int64_t target = 0;
    for (int64_t axis = 0, rest = source; axis < shape.rank(); rest /= shape.dimensions[axis++]) {
      target += rest % shape.dimensions[axis] * strides[axis];
    }
    std::memcpy(literal.mutable_data() + target * width, data.data() + source * width, width);
  }
  return literal;
}

}  // namespace

absl::StatusOr<Literal> ReadNpy(std::string_view bytes, ElementType raw_type) {
  KILN_REQUIRE(bytes.starts_with(kMagic) && bytes.size() > kPreambleSize + 4,
               "this is not a .npy or .npz file");
  const size_t length_size = bytes[kMagic.size()] == 1 ? 2 : 4;
  uint32_t header_size = 0;
  std::memcpy(&header_size, bytes.data() + kPreambleSize, length_size);
  bytes.remove_prefix(kPreambleSize + length_size);
  KILN_REQUIRE(header_size <= bytes.size(), "the file is cut short");
  KILN_ASSIGN_OR_RETURN(const Header header, ParseHeader(bytes.substr(0, header_size)));
  KILN_ASSIGN_OR_RETURN(const ElementType type, TypeOf(header.description, raw_type));
  const Shape shape{type, header.sizes};
  KILN_REQUIRE(shape.IsValid(), shape, " is not a valid shape");
  const std::string_view data = bytes.substr(header_size);
  KILN_REQUIRE(std::ssize(data) == shape.byte_size(), shape, " needs ", shape.byte_size(),
               " bytes, and the file has ", data.size());
  Literal literal = header.is_column_major
                        ? FromColumnMajor(shape, data)
                        : Literal(shape, {reinterpret_cast<const std::byte*>(data.data()), data.size()});
  // Kiln relies on the unused bits of a byte being zero.
  for (int64_t i = 0; BitWidth(type) < 8 && i < shape.element_count(); ++i) {
    literal.SetBits(i, type == ElementType::kPred ? literal.GetBits(i) != 0 : literal.GetBits(i));
  }
  return literal;
}

std::string WriteNpy(const Literal& literal) {
  const Shape& shape = literal.shape();
  std::string header =
      absl::StrCat("{'descr': '<", TypeCode(shape.type), "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(shape.dimensions, ", "), shape.rank() == 1 ? "," : "", "), }");
  // The header ends its line where the data can start aligned.
  const int64_t prefix_size = kPreambleSize + sizeof(uint16_t);
  header.resize(RoundUp(prefix_size + std::ssize(header) + 1, 64) - prefix_size, ' ');
  header.back() = '\n';
  const char version_and_size[] = {1, 0, static_cast<char>(header.size()),
                                   static_cast<char>(header.size() >> 8)};
  const absl::Span<const std::byte> data = literal.bytes();
  return absl::StrCat(kMagic, std::string_view(version_and_size, sizeof(version_and_size)), header,
                      std::string_view(reinterpret_cast<const char*>(data.data()), data.size()));
}

}  // namespace kiln::tools
