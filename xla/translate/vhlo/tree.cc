#include "xla/translate/vhlo/tree.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/base/no_destructor.h"
#include "xla/base/arithmetic.h"
#include "xla/base/limits.h"
#include "xla/base/status.h"

namespace kiln::vhlo {
namespace {

const Attribute& Absent() {
  static const absl::NoDestructor<Attribute> absent;
  return *absent;
}

bool HoldsIntegers(const Type& type) {
  return type.kind != Type::Kind::kUnsupported &&
         (IsInteger(type.shape.type) || type.shape.type == ElementType::kPred);
}

absl::StatusOr<Literal> DecodeElements(const Shape& shape, std::string_view bytes) {
  const int64_t count = shape.element_count(), size = std::ssize(bytes);
  if (count == 0) return Literal(shape);
  const bool packed = shape.type == ElementType::kPred && size == CeilDivide(count, 8) && size != count;
  if (packed && bytes != "\xff") {
    Literal literal(shape);
    std::byte* const elements = literal.mutable_data();
    for (int64_t i = 0; i < count; ++i) elements[i] = static_cast<std::byte>(bytes[i / 8] >> (i % 8) & 1);
    return literal;
  }
  KILN_REQUIRE(size == shape.byte_size() || size == ByteWidth(shape.type), "a constant of shape ", shape,
               " has ", size, " bytes");
  Literal literal(size == shape.byte_size() ? shape : Shape{shape.type, {}},
                  {reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()});
  if (const int bits = BitWidth(shape.type); bits < 8) {
    for (std::byte& element : absl::MakeSpan(literal.mutable_data(), size)) {
      element &= static_cast<std::byte>((1 << bits) - 1);
    }
  }
  return literal;
}

}  // namespace

const Attribute& Attribute::operator[](size_t position) const {
  return position < elements.size() ? *elements[position] : Absent();
}

const Attribute& Attribute::Get(std::string_view name) const {
  const auto found = std::ranges::lower_bound(names, name);
  return found != names.end() && *found == name ? *elements[found - names.begin()] : Absent();
}

int64_t Attribute::Integer() const {
  if (kind != Kind::kNumber || !HoldsIntegers(*type)) return 0;
  const int unused = IsSigned(type->shape.type) ? 64 - BitWidth(type->shape.type) : 0;
  return static_cast<int64_t>(bits << unused) >> unused;
}

Dimensions Attribute::Integers() const {
  constexpr int64_t kTooMany = 2 * kMaxRank + 1;
  Dimensions integers;
  if (kind == Kind::kArray) {
    for (const Attribute* element : absl::MakeSpan(elements).subspan(0, kTooMany)) {
      integers.push_back(element->Integer());
    }
  } else if (kind == Kind::kTensor && HoldsIntegers(*type) && StoredLiteral().ok()) {
    integers.resize(std::min(type->shape.element_count(), kTooMany));
    const bool is_splat = stored->shape().rank() == 0;
    for (size_t i = 0; i < integers.size(); ++i) integers[i] = stored->GetInteger(is_splat ? 0 : i);
  }
  return integers;
}

absl::StatusOr<Literal> Attribute::StoredLiteral() const {
  if (stored != nullptr) return *stored;
  KILN_REQUIRE(kind == Kind::kNumber || kind == Kind::kTensor, "a constant is neither a number nor a tensor");
  if (type->kind == Type::Kind::kUnsupported) return type->problem;
  if (kind == Kind::kNumber) return Literal::ScalarFromBits(type->shape.type, bits);
  KILN_ASSIGN_OR_RETURN(Literal literal, DecodeElements(type->shape, bytes));
  stored = std::make_unique<const Literal>(literal);
  return literal;
}

absl::StatusOr<Literal> Attribute::ExpandedLiteral() const {
  KILN_ASSIGN_OR_RETURN(Literal literal, StoredLiteral());
  const Shape& shape = type->shape;
  if (literal.shape() == shape) return literal;
  const int64_t count = shape.element_count();
  KILN_REQUIRE(count <= kMaxRepeatedElements, "an attribute of shape ", shape,
               " repeats one value; the limit for that is ", kMaxRepeatedElements, " elements");
  Literal expanded(shape);
  const absl::Span<const std::byte> element = literal.bytes();
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(expanded.mutable_data() + i * element.size(), element.data(), element.size());
  }
  return expanded;
}

const Attribute& NamedAttributes::Get(std::string_view name) const {
  const Attribute& found = first_ != nullptr ? first_->Get(name) : Absent();
  return found || second_ == nullptr ? found : second_->Get(name);
}

std::optional<ElementType> NamedAttributes::Type(std::string_view name) const {
  const Attribute& attribute = Get(name);
  if (attribute.kind != Attribute::Kind::kType || attribute.type->kind != Type::Kind::kElement) {
    return std::nullopt;
  }
  return attribute.type->shape.type;
}

int64_t NamedAttributes::weight() const {
  return (first_ != nullptr ? first_->weight : 0) + (second_ != nullptr ? second_->weight : 0);
}

std::optional<Dimensions> Operation::ConstantOperand(size_t position) const {
  if (position >= operands.size() || !operands[position]->is_constant()) return std::nullopt;
  return operands[position]->source->Integers("value");
}

}  // namespace kiln::vhlo
