#include "xla/tools/npy.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "xla/base/arithmetic.h"
#include "xla/base/limits.h"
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
  std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "f1") code = "V1";  // What ml_dtypes writes for float8_e5m2.
  if (code == TypeCode(raw_type)) return raw_type;
  for (int i = 0; i < static_cast<int>(ElementType::kToken) && !code.starts_with('V'); ++i) {
    if (code == TypeCode(static_cast<ElementType>(i))) return static_cast<ElementType>(i);
  }
  return InvalidArgument("cannot read NumPy type '", description, "' as ", raw_type);
}

struct Header {
  Shape shape;
  bool is_column_major = false;
  bool is_big_endian = false;
  size_t size = 0;  // From the start of the file.
};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
absl::StatusOr<Header> ParseDictionary(std::string_view dictionary, ElementType raw_type) {
  text::Scanner scanner(dictionary, "its header");
  const auto quoted = [&] {
    const std::string_view quote = scanner.Sees("\"") ? "\"" : "'";
    scanner.Expect(quote);
    const std::string_view word = scanner.TakeWhile([&](char c) { return c != quote[0]; });
    scanner.Expect(quote);
    return word;
  };
  Header header;
  std::string_view description;
  std::vector<std::string_view> keys;
  scanner.List("{", "}", [&] {
    if (scanner.Sees("}")) return;
    const std::string_view key = keys.emplace_back(quoted());
    scanner.Expect(":");
    if (key == "descr") {
      if (scanner.Sees("[")) scanner.Fail("arrays with named fields are not supported");
      description = quoted();
    } else if (key == "fortran_order") {
      header.is_column_major = scanner.EatKeyword("True");
      if (!header.is_column_major) scanner.Expect("False");
    } else {
      scanner.List("(", ")", [&] {
        if (!scanner.Sees(")")) header.shape.dimensions.push_back(scanner.Integer());
        scanner.Eat("L");  // As Python 2 wrote its long integers.
      });
    }
  });
  KILN_RETURN_IF_ERROR(scanner.status());
  static constexpr std::string_view kKeys[] = {"descr", "fortran_order", "shape"};
  KILN_REQUIRE(std::ranges::is_permutation(keys, kKeys), "its header must have the keys ",
               absl::StrJoin(kKeys, ", "));
  KILN_ASSIGN_OR_RETURN(header.shape.type, TypeOf(description, raw_type));
  header.is_big_endian = description.starts_with('>');
  return header;
}

absl::StatusOr<Header> ReadHeader(std::string_view head, uint64_t file_size, ElementType raw_type) {
  KILN_REQUIRE(head.starts_with(kMagic) && head.size() > kPreambleSize + 4,
               "this is not a .npy or .npz file");
  const int version = static_cast<unsigned char>(head[kMagic.size()]);
  KILN_REQUIRE(version >= 1 && version <= 3, "version ", version, " of the .npy format is not supported");
  const size_t start = kPreambleSize + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
  size_t length = 0;
  std::memcpy(&length, head.data() + kPreambleSize, start - kPreambleSize);
  KILN_REQUIRE(start + length <= kNpyHeadBytes, "its header has ", length, " bytes; the limit is ",
               kNpyHeadBytes);
  KILN_REQUIRE(start + length <= head.size(), "the file is cut short");
  KILN_ASSIGN_OR_RETURN(Header header, ParseDictionary(head.substr(start, length), raw_type));
  header.size = start + length;
  KILN_RETURN_IF_ERROR(CheckLimits(header.shape));
  KILN_REQUIRE(file_size - header.size == header.shape.byte_size(), header.shape, " needs ",
               header.shape.byte_size(), " bytes, and the file has ", file_size - header.size);
  return header;
}

Literal FromColumnMajor(const Shape& shape, const std::byte* source) {
  Literal literal(shape);
  const Dimensions strides = RowMajorStrides(shape.dimensions);
  const int width = ByteWidth(shape.type);
  Dimensions index(shape.rank());
  for (int64_t left = shape.element_count(), target = 0; left > 0; --left, source += width) {
    std::memcpy(literal.mutable_data() + target * width, source, width);
    // The first dimension counts fastest, and carries into the next.
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape.dimensions[axis]) break;
      target -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return literal;
}

void ReverseByteOrder(Literal& literal) {
  const int width = ByteWidth(ComponentType(literal.shape().type));
  std::byte* const end = literal.mutable_data() + literal.shape().byte_size();
  for (std::byte* word = literal.mutable_data(); word != end; word += width) std::reverse(word, word + width);
}

}  // namespace

absl::StatusOr<Shape> ReadNpyShape(std::string_view head, uint64_t file_size, ElementType raw_type) {
  KILN_ASSIGN_OR_RETURN(const Header header, ReadHeader(head, file_size, raw_type));
  return header.shape;
}

absl::StatusOr<Literal> ReadNpy(std::string_view bytes, ElementType raw_type) {
  KILN_ASSIGN_OR_RETURN(const Header header, ReadHeader(bytes, bytes.size(), raw_type));
  const Shape& shape = header.shape;
  const auto* const data = reinterpret_cast<const std::byte*>(bytes.data()) + header.size;
  Literal literal = header.is_column_major ? FromColumnMajor(shape, data)
                                           : Literal(shape, {data, bytes.size() - header.size});
  if (header.is_big_endian) ReverseByteOrder(literal);
  // Kiln relies on the unused bits of a byte being zero.
  for (int64_t i = 0; BitWidth(shape.type) < 8 && i < shape.element_count(); ++i) {
    literal.SetBits(i, shape.type == ElementType::kPred ? literal.GetBits(i) != 0 : literal.GetBits(i));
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
