#include "xla/codegen/elements.h"

#include <cstring>

#include "absl/log/log.h"
#include "xla/codegen/conversions.h"
#include "xla/codegen/integers.h"
#include "xla/codegen/math/complex.h"
#include "xla/codegen/math/functions.h"

namespace kiln {
namespace {

using math::Complex;
using math::Expr;
using enum Opcode;
using Direction = Comparison::Direction;

llvm::Type* WithLanes(llvm::Type* scalar, int lanes) {
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

Expr Compare(Direction direction, Expr a, Expr b) {
  switch (direction) {
    case Direction::kEq: return a == b;
    case Direction::kNe: return a != b;
    case Direction::kLt: return a < b;
    case Direction::kLe: return a <= b;
    case Direction::kGt: return a > b;
    case Direction::kGe: return a >= b;
  }
}

// Complex numbers are ordered by their real parts, then by their imaginary parts.
Expr Compare(Direction direction, const Complex& a, const Complex& b) {
  const Expr by_real = Compare(direction, a.real, b.real);
  const Expr by_imaginary = Compare(direction, a.imaginary, b.imaginary);
  if (direction == Direction::kEq) return by_real & by_imaginary;
  if (direction == Direction::kNe) return by_real | by_imaginary;
  return Select(a.real == b.real, by_imaginary, by_real);
}

// A signed integer that sorts as the float does in IEEE 754's total order.
Expr TotalOrderKey(Expr x) {
  const Expr bits = Bits(x);
  return bits ^ ((bits >> (x.width() - 1)).AsUnsigned() >> 1);
}

Complex Maximum(const Complex& a, const Complex& b) {
  return Select(Compare(Direction::kGe, a, b) | EitherIsNan(a.real, a.imaginary), a, b);
}

Complex Minimum(const Complex& a, const Complex& b) {
  return Select(Compare(Direction::kLe, a, b) | EitherIsNan(a.real, a.imaginary), a, b);
}

// The operations that real and complex floats share.
template <typename Number>
Number FloatingOperation(Opcode opcode, absl::Span<const Number> x) {
  switch (opcode) {
    case kNegate: return -x[0];
    case kSign: return Sign(x[0]);
    case kSqrt: return Sqrt(x[0]);
    case kRsqrt: return Rsqrt(x[0]);
    case kCbrt: return Cbrt(x[0]);
    case kExp: return Exp(x[0]);
    case kExpm1: return Expm1(x[0]);
    case kLog: return Log(x[0]);
    case kLog1p: return Log1p(x[0]);
    case kLogistic: return Logistic(x[0]);
    case kSin: return Sin(x[0]);
    case kCos: return Cos(x[0]);
    case kTan: return Tan(x[0]);
    case kTanh: return Tanh(x[0]);
    case kAdd: return x[0] + x[1];
    case kSubtract: return x[0] - x[1];
    case kMultiply: return x[0] * x[1];
    case kDivide: return x[0] / x[1];
    case kPower: return Pow(x[0], x[1]);
    case kAtan2: return Atan2(x[0], x[1]);
    case kMaximum: return Maximum(x[0], x[1]);
    case kMinimum: return Minimum(x[0], x[1]);
    case kClamp: return Minimum(Maximum(x[1], x[0]), x[2]);
    default: LOG(FATAL) << opcode << " is not an operation on this kind of float";
  }
}

Expr FloatOperation(Opcode opcode, absl::Span<const Expr> x) {
  switch (opcode) {
    case kAbs: return Abs(x[0]);
    case kCeil: return Ceil(x[0]);
    case kFloor: return Floor(x[0]);
    case kRoundNearestAwayFromZero: return RoundAwayFromZero(x[0]);
    case kRoundNearestEven: return RoundToEven(x[0]);
    case kErf: return Erf(x[0]);
    case kRemainder: return Remainder(x[0], x[1]);
    case kMultiplyAdd: return MultiplyAdd(x[0], x[1], x[2]);
    default: return FloatingOperation(opcode, x);
  }
}

// The result may need wrapping.
Expr IntegerOperation(Opcode opcode, int bits, absl::Span<const Expr> x) {
  switch (opcode) {
    case kAbs: return Abs(x[0]);
    case kNegate: return -x[0];
    case kSign: return x[0].is_unsigned() ? AtMost(x[0], 1) : Clamp(x[0], -1, 1);
    case kNot: return ~x[0];
    case kPopulationCount: return PopulationCount(Wrap(x[0].AsUnsigned(), bits));
    case kCountLeadingZeros: return CountLeadingZeros(Wrap(x[0].AsUnsigned(), bits)) - (x[0].width() - bits);
    case kAdd: return x[0] + x[1];
    case kSubtract: return x[0] - x[1];
    case kMultiply: return x[0] * x[1];
    case kDivide: return IntegerQuotient(x[0], x[1]);
    case kRemainder: return IntegerRemainder(x[0], x[1]);
    case kPower: return IntegerPower(x[0], x[1]);
    case kMaximum: return AtLeast(x[0], x[1]);
    case kMinimum: return AtMost(x[0], x[1]);
    case kClamp: return Clamp(x[1], x[0], x[2]);
    case kAnd: return x[0] & x[1];
    case kOr: return x[0] | x[1];
    case kXor: return x[0] ^ x[1];
    case kShiftLeft: return ShiftLeft(x[0], x[1], bits);
    case kShiftRightArithmetic: return ShiftRightArithmetic(x[0], x[1], bits);
    case kShiftRightLogical: return ShiftRightLogical(x[0], x[1], bits);
    default: LOG(FATAL) << opcode << " is not an operation on integers";
  }
}

Expr PredOperation(Opcode opcode, absl::Span<const Expr> x) {
  switch (opcode) {
    case kAdd:
    case kMaximum: return x[0] | x[1];
    case kMultiply:
    case kMinimum: return x[0] & x[1];
    case kClamp: return (x[0] | x[1]) & x[2];
    default: return IntegerOperation(opcode, 1, x);
  }
}

// Whether the operation gives only values of its operands' type.
bool NeedsNoNarrowing(Opcode opcode, ElementType type) {
  switch (opcode) {
    case kMaximum:
    case kMinimum:
    case kClamp:
    case kAnd:
    case kOr:
    case kXor: return true;
    case kAbs:
    case kNegate:
    case kSign:
    case kCeil:
    case kFloor:
    case kRoundNearestAwayFromZero:
    case kRoundNearestEven: return BitWidth(type) >= 16;
    default: return false;
  }
}

// An operation from a real type to a real type.
Expr RealOperation(Opcode opcode, const Attributes& attributes, ElementType type, ElementType result_type,
                   absl::Span<const Expr> x) {
  switch (opcode) {
    case kReal: return x[0];
    case kImag: return Narrow(type, x[0].Like(0));
    case kIsFinite: return math::IsFinite(x[0]);
    case kConvert: return Convert(type, result_type, x[0]);
    case kBitcastConvert: return Decode(result_type, Encode(type, x[0]));
    case kReducePrecision: return ReducePrecision(type, std::get<ReducedPrecision>(attributes), x[0]);
    case kSelect: return Select(x[0], x[1], x[2]);
    case kCompare: {
      const auto [direction, total_order] = std::get<Comparison>(attributes);
      if (!total_order || !IsFloat(type)) return Compare(direction, x[0], x[1]);
      const Expr key = TotalOrderKey(x[0]);
      return Compare(direction, key, TotalOrderKey(x[1]));
    }
    default: break;
  }
  const Expr result = IsFloat(type)     ? FloatOperation(opcode, x)
                      : IsInteger(type) ? IntegerOperation(opcode, BitWidth(type), x)
                                        : PredOperation(opcode, x);
  return NeedsNoNarrowing(opcode, type) ? result : Narrow(type, result);
}

// An operation from a complex type to a real type.
Expr ComplexToReal(Opcode opcode, const Attributes& attributes, ElementType type, ElementType result_type,
                   absl::Span<const Complex> z) {
  switch (opcode) {
    case kReal: return z[0].real;
    case kImag: return z[0].imaginary;
    case kAbs: return Abs(z[0]);
    case kCompare: return Compare(std::get<Comparison>(attributes).direction, z[0], z[1]);
    case kConvert:
      if (result_type == ElementType::kPred) return (z[0].real != 0) | (z[0].imaginary != 0);
      return Convert(ComponentType(type), result_type, z[0].real);
    case kBitcastConvert: {
      const auto part = [](Expr x) { return ToInteger(Bits(x).AsUnsigned(), 64); };
      return Decode(result_type, part(z[0].real) | part(z[0].imaginary) << 32);
    }
    default: LOG(FATAL) << opcode << " does not make a real number from a complex one";
  }
}

// An operation from a real type to a complex type.
Complex RealToComplex(Opcode opcode, ElementType type, ElementType result_type, absl::Span<const Expr> x) {
  if (opcode == kComplex) return {x[0], x[1]};
  if (opcode == kBitcastConvert) {
    const Expr bits = Encode(type, x[0]);
    return {FloatFromBits(ToInteger(bits, 32)), FloatFromBits(ToInteger(bits >> 32, 32))};
  }
  const Expr real = Convert(type, ComponentType(result_type), x[0]);
  return {real, real.Like(0)};
}

Complex Unpack(Expr packed) {
  const auto part = [&](unsigned index) {
    // Looking through Pack keeps constants visible.
    for (llvm::Value* value = packed.value(); auto* insert = llvm::dyn_cast<llvm::InsertValueInst>(value);
         value = insert->getAggregateOperand()) {
      if (insert->getIndices().front() == index) return packed.With(insert->getInsertedValueOperand());
    }
    return packed.With(packed.builder().CreateExtractValue(packed.value(), index));
  };
  return {part(0), part(1)};
}

llvm::Value* Pack(const Complex& z) {
  llvm::IRBuilderBase& builder = z.real.builder();
  llvm::Value* empty = llvm::PoisonValue::get(llvm::StructType::get(z.real.type(), z.real.type()));
  return builder.CreateInsertValue(builder.CreateInsertValue(empty, z.real.value(), 0), z.imaginary.value(),
                                   1);
}

}  // namespace

llvm::Type* RegisterType(llvm::LLVMContext& context, ElementType type, int lanes) {
  if (type == ElementType::kPred) return WithLanes(llvm::Type::getInt1Ty(context), lanes);
  llvm::Type* part = MemoryType(context, IsNarrowFloat(type) ? ElementType::kF32 : type, lanes);
  return IsComplex(type) ? llvm::StructType::get(part, part) : part;
}

llvm::Type* MemoryType(llvm::LLVMContext& context, ElementType type, int lanes) {
  switch (ComponentType(type)) {
    case ElementType::kF32: return WithLanes(llvm::Type::getFloatTy(context), lanes);
    case ElementType::kF64: return WithLanes(llvm::Type::getDoubleTy(context), lanes);
    default: return WithLanes(llvm::Type::getIntNTy(context, 8 * ByteWidth(type)), lanes);
  }
}

llvm::Value* FromMemory(llvm::IRBuilderBase& builder, const ElementFeatures& features, ElementType type,
                        llvm::Value* stored) {
  if (stored->getType()->isFPOrFPVectorTy()) return stored;
  const math::Emitter emitter = {builder, features};
  const Expr bits(emitter, stored, /*is_unsigned=*/true);
  return IsUnsigned(type) ? stored : Decode(type, bits).value();
}

llvm::Value* ToMemory(llvm::IRBuilderBase& builder, const ElementFeatures& features, ElementType type,
                      llvm::Value* value) {
  if (BitWidth(type) >= 32 || IsUnsigned(type)) return value;
  const math::Emitter emitter = {builder, features};
  return Encode(type, Expr(emitter, value)).value();
}

llvm::Constant* ElementConstant(llvm::LLVMContext& context, const Literal& scalar, int lanes) {
  const ElementType type = scalar.shape().type;
  const ElementType part_type = ComponentType(type);
  // For a target with no features, the builder folds every step of decoding.
  const auto part = [&](int position) {
    uint64_t bits = 0;
    std::memcpy(&bits, scalar.bytes().data() + position * ByteWidth(part_type), ByteWidth(part_type));
    llvm::IRBuilder<> builder(context);
    const ElementFeatures features;
    const math::Emitter emitter = {builder, features};
    const Expr decoded = Decode(part_type, Expr(emitter, builder.getIntN(8 * ByteWidth(part_type), bits)));
    auto* element = llvm::cast<llvm::Constant>(decoded.value());
    return lanes == 1 ? element
                      : llvm::ConstantVector::getSplat(llvm::ElementCount::getFixed(lanes), element);
  };
  return IsComplex(type) ? llvm::ConstantStruct::getAnon({part(0), part(1)}) : part(0);
}

llvm::Value* EmitElementwise(llvm::IRBuilderBase& builder, const ElementFeatures& features, Opcode opcode,
                             const Attributes& attributes, ElementType operand_type, ElementType result_type,
                             absl::Span<llvm::Value* const> operands) {
  const math::Emitter emitter = {builder, features};
  math::Exprs x;
  for (llvm::Value* operand : operands) x.emplace_back(emitter, operand, !IsSigned(operand_type));
  if (!IsComplex(operand_type)) {
    if (IsComplex(result_type)) return Pack(RealToComplex(opcode, operand_type, result_type, x));
    return RealOperation(opcode, attributes, operand_type, result_type, x).value();
  }
  absl::InlinedVector<Complex, 3> z;
  for (const Expr& operand : absl::MakeSpan(x).subspan(opcode == kSelect ? 1 : 0)) {
    z.push_back(Unpack(operand));
  }
  if (!IsComplex(result_type)) return ComplexToReal(opcode, attributes, operand_type, result_type, z).value();
  if (opcode == kSelect) return Pack(Select(x[0], z[0], z[1]));
  if (opcode == kConvert || opcode == kBitcastConvert) return Pack(ToFloat(z[0], BitWidth(result_type) / 2));
  return Pack(FloatingOperation<Complex>(opcode, z));
}

}  // namespace kiln
