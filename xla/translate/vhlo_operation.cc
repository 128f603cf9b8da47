#include "xla/translate/vhlo_operation.h"

#include <cstring>
#include <memory>
#include <string>

#include "absl/strings/strip.h"
#include "llvm/Support/MathExtras.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/translate/vhlo_reader.h"

namespace kiln {
namespace {

// A splat takes a few bytes whatever its size, so a corrupt one could otherwise exhaust memory.
constexpr int64_t kMaxExpandedSplatElements = int64_t{1} << 24;

std::optional<ElementType> ElementTypeOf(mlir::Type type) {
  using enum ElementType;
  if (auto integer = llvm::dyn_cast<mlir::IntegerType>(type)) {
    const int bits = static_cast<int>(integer.getWidth());
    if (bits == 1) return kPred;
    if (bits > 64 || !llvm::isPowerOf2_32(bits)) return std::nullopt;
    return IntegerType(bits, !integer.isUnsigned());
  }
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(type)) {
    if (complex.getElementType().isF32()) return kC64;
    if (complex.getElementType().isF64()) return kC128;
  }
  if (llvm::isa<mlir::Float32Type>(type)) return kF32;
  if (llvm::isa<mlir::Float64Type>(type)) return kF64;
  if (llvm::isa<mlir::Float16Type>(type)) return kF16;
  if (llvm::isa<mlir::BFloat16Type>(type)) return kBF16;
  if (llvm::isa<mlir::IndexType>(type)) return kS64;
  if (llvm::isa<mlir::Float4E2M1FNType>(type)) return kF4E2M1FN;
  if (llvm::isa<mlir::Float8E3M4Type>(type)) return kF8E3M4;
  if (llvm::isa<mlir::Float8E4M3Type>(type)) return kF8E4M3;
  if (llvm::isa<mlir::Float8E4M3FNType>(type)) return kF8E4M3FN;
  if (llvm::isa<mlir::Float8E4M3FNUZType>(type)) return kF8E4M3FNUZ;
  if (llvm::isa<mlir::Float8E4M3B11FNUZType>(type)) return kF8E4M3B11FNUZ;
  if (llvm::isa<mlir::Float8E5M2Type>(type)) return kF8E5M2;
  if (llvm::isa<mlir::Float8E5M2FNUZType>(type)) return kF8E5M2FNUZ;
  if (llvm::isa<mlir::Float8E8M0FNUType>(type)) return kF8E8M0FNU;
  return std::nullopt;
}

absl::Status UnsupportedType(mlir::Type type, std::string_view reason = "") {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return Unimplemented("the type ", text, " is not supported", reason);
}

absl::StatusOr<Shape> ShapeOf(mlir::Type type) {
  if (auto opaque = llvm::dyn_cast<mlir::OpaqueType>(type); opaque && opaque.getTypeData() == "token") {
    return Shape{};
  }
  const auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  const std::optional<ElementType> element = tensor ? ElementTypeOf(tensor.getElementType()) : std::nullopt;
  if (!element) return UnsupportedType(type);
  int64_t bytes = ByteWidth(*element);
  for (const int64_t size : tensor.getShape()) {
    if (size < 0) return UnsupportedType(type, ": every size must be known");
    if (llvm::MulOverflow(bytes, size, bytes)) return UnsupportedType(type, ": it is too large");
  }
  return Shape{*element, Dimensions(tensor.getShape().begin(), tensor.getShape().end())};
}

// The elements as they are stored: a scalar for a splat.
absl::StatusOr<Literal> StoredElements(const Shape& shape, llvm::ArrayRef<char> bytes) {
  const int64_t count = shape.element_count(), size = static_cast<int64_t>(bytes.size());
  if (count == 0) return Literal(shape);
  const bool packed = shape.type == ElementType::kPred && size == CeilDivide(count, 8) && size != count;
  if (packed && (size > 1 || bytes[0] != '\xff')) {
    Literal literal(shape);
    for (int64_t i = 0; i < count; ++i) literal.SetBits(i, (bytes[i / 8] >> (i % 8)) & 1);
    return literal;
  }
  if (size != shape.byte_size() && size != ByteWidth(shape.type)) {
    return InvalidArgument("a constant of shape ", shape, " has ", size, " bytes");
  }
  Literal literal(size == shape.byte_size() ? shape : Shape{shape.type, {}},
                  {reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()});
  if (const int bits = BitWidth(shape.type); bits < 8) {
    for (std::byte& element : absl::MakeSpan(literal.mutable_data(), size)) {
      element &= std::byte((1 << bits) - 1);
    }
  }
  return literal;
}

}  // namespace

int64_t VhloAttributes::Integer(std::string_view name) const {
  const auto integer = llvm::dyn_cast_or_null<mlir::IntegerAttr>(Get(name));
  return integer ? integer.getValue().trySExtValue().value_or(0) : 0;
}

Dimensions VhloAttributes::Integers(std::string_view name) const { return IntegersOf(Get(name)); }

std::string_view VhloAttributes::String(std::string_view name) const {
  const auto text = llvm::dyn_cast_or_null<mlir::StringAttr>(Get(name));
  return text ? text.getValue() : "";
}

llvm::ArrayRef<mlir::Attribute> VhloAttributes::Array(std::string_view name) const {
  const auto array = llvm::dyn_cast_or_null<mlir::ArrayAttr>(Get(name));
  return array ? array.getValue() : llvm::ArrayRef<mlir::Attribute>();
}

std::optional<ElementType> VhloAttributes::Type(std::string_view name) const {
  const auto type = llvm::dyn_cast_or_null<mlir::TypeAttr>(Get(name));
  return type ? ElementTypeOf(type.getValue()) : std::nullopt;
}

VhloOperation::VhloOperation(mlir::Operation& operation)
    : VhloAttributes(operation.getRawDictionaryAttrs()),
      operation_(&operation),
      name_(operation.getName().getStringRef()) {
  if (absl::ConsumePrefix(&name_, "vhlo.")) name_ = name_.substr(0, name_.rfind("_v"));
}

std::optional<Dimensions> VhloOperation::ConstantOperand(int position) const {
  if (position >= operation_->getNumOperands()) return std::nullopt;
  mlir::Operation* source = operation_->getOperand(position).getDefiningOp();
  if (source == nullptr || VhloOperation(*source).name() != "constant") return std::nullopt;
  return VhloOperation(*source).Integers("value");
}

absl::Status AppendShapes(mlir::Type type, Shapes& shapes) {
  if (const auto tuple = llvm::dyn_cast<mlir::TupleType>(type)) {
    for (const mlir::Type element : tuple) KILN_RETURN_IF_ERROR(AppendShapes(element, shapes));
  } else {
    KILN_ASSIGN_OR_RETURN(shapes.emplace_back(), ShapeOf(type));
  }
  return absl::OkStatus();
}

Dimensions IntegersOf(mlir::Attribute attribute) {
  Dimensions integers;
  if (const auto array = llvm::dyn_cast_or_null<mlir::ArrayAttr>(attribute)) {
    for (const mlir::Attribute element : array) {
      const auto integer = llvm::dyn_cast<mlir::IntegerAttr>(element);
      if (integer) integers.push_back(integer.getValue().trySExtValue().value_or(0));
    }
  } else if (llvm::isa_and_present<TensorAttr>(attribute)) {
    const absl::StatusOr<Literal> literal = LiteralOf(attribute, /*expand_splat=*/true);
    if (!literal.ok() || IsFloat(literal->shape().type) || IsComplex(literal->shape().type)) return {};
    integers.resize(literal->shape().element_count());
    for (size_t i = 0; i < integers.size(); ++i) integers[i] = literal->GetInteger(i);
  }
  return integers;
}

absl::StatusOr<Literal> LiteralOf(mlir::Attribute attribute, bool expand_splat) {
  if (llvm::isa_and_present<mlir::IntegerAttr, mlir::FloatAttr>(attribute)) {
    const mlir::Type type = llvm::cast<mlir::TypedAttr>(attribute).getType();
    const std::optional<ElementType> element = ElementTypeOf(type);
    if (!element) return UnsupportedType(type);
    const auto real = llvm::dyn_cast<mlir::FloatAttr>(attribute);
    const llvm::APInt bits =
        real ? real.getValue().bitcastToAPInt() : llvm::cast<mlir::IntegerAttr>(attribute).getValue();
    return Literal::ScalarFromBits(*element, bits.getZExtValue());
  }
  const auto tensor = llvm::dyn_cast_or_null<TensorAttr>(attribute);
  if (!tensor || !llvm::isa<mlir::RankedTensorType>(tensor.type())) {
    return InvalidArgument("a constant is neither a number nor a tensor");
  }
  KILN_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(tensor.type()));
  KILN_ASSIGN_OR_RETURN(Literal stored, StoredElements(shape, tensor.bytes()));
  if (!expand_splat || stored.shape() == shape) return stored;

  if (shape.element_count() > kMaxExpandedSplatElements) {
    return InvalidArgument("an attribute of shape ", shape, " is too large");
  }
  Literal expanded(shape);
  const absl::Span<const std::byte> element = stored.bytes();
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    std::memcpy(expanded.mutable_data() + i * element.size(), element.data(), element.size());
  }
  return expanded;
}

// JAX writes "add:"("jit(f)/add"(callsite("g"(file:line:column) at ...))), with only the user's frames.
Location LocationOf(mlir::Location location) {
  llvm::StringRef operation;
  llvm::SmallVector<mlir::Location> pending = {location};
  while (!pending.empty()) {
    const mlir::Location next = pending.pop_back_val();
    if (const auto place = llvm::dyn_cast<mlir::FileLineColRange>(next)) {
      return std::make_shared<SourceLocation>(
          SourceLocation{.file = place.getFilename().str(),
                         .line = static_cast<int>(place.getStartLine()),
                         .column = static_cast<int>(place.getStartColumn()),
                         .operation = operation.str()});
    }
    if (const auto named = llvm::dyn_cast<mlir::NameLoc>(next)) {
      if (operation.empty() || operation.ends_with(":")) operation = named.getName();
      pending.push_back(named.getChildLoc());
    } else if (const auto call = llvm::dyn_cast<mlir::CallSiteLoc>(next)) {
      pending.append({call.getCaller(), call.getCallee()});
    } else if (const auto fused = llvm::dyn_cast<mlir::FusedLoc>(next)) {
      pending.append(fused.getLocations().rbegin(), fused.getLocations().rend());
    }
  }
  return nullptr;
}

}  // namespace kiln
