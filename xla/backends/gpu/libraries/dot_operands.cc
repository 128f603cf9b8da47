#include "xla/backends/gpu/libraries/dot_operands.h"

#include <algorithm>
#include <map>
#include <utility>

#include "xla/stream_executor/libraries/matmul.h"

namespace kiln::gpu {
namespace {

using enum ElementType;
using libraries::IsFp8;

// In multiplications. A library's smallest tiles are larger than the first, and its call costs as much as the
// second does in generated code.
constexpr int64_t kSmallestMatrixProduct = 16 * 16 * 32, kSmallestBatchProduct = 1 << 16;
// A matrix this small stays in registers, so multiplying by it is one more step in a pass over the other.
constexpr int64_t kLargestInRegisters = 128;
// With so few rows, reading quantised weights once for each costs less than storing them widened.
constexpr int64_t kMostRowsOverQuantizedWeights = 8;

// Whether `wide` holds every value of `type`, among those that a library multiplies in.
bool Holds(ElementType wide, ElementType type) {
  if (wide == type) return true;
  if (wide == kS8) return type == kPred || (IsInteger(type) && BitWidth(type) < 8);
  if (BitWidth(type) > 8) return wide == kF32 && IsNarrowFloat(type);
  return wide != kF16 || !IsFloat(type) || FormatOf(type).exponent_bits <= 5;
}

}  // namespace

std::string Side::StoredOrder() const {
  std::map<int64_t, char> starts;
  for (const auto& [group, name] :
       {std::pair(&batch, 'b'), std::pair(&free, letter), std::pair(&contracting, 'k')}) {
    const Dimensions strides = RowMajorStrides(value.dimensions());
    int64_t expected = 0;  // The stride of the group's previous dimension.
    for (const int64_t axis : *group) {
      const int64_t size = value.dimensions()[axis];
      if (size == 1) continue;
      if (expected == 0) starts[axis] = name;
      if (expected != 0 && expected != size * strides[axis]) return "";
      expected = strides[axis];
    }
  }
  std::string order;
  for (const auto& [axis, name] : starts) order += name;
  return order;
}

// The contracted dimensions are in the larger operand's order, so that it is the other one that is copied.
std::array<Side, 2> SidesOf(const Instruction& dot) {
  const DotDimensions& axes = dot.get<DotDimensions>();
  const Value lhs = dot.operands[0], rhs = dot.operands[1];
  const Dimensions& leader =
      lhs.shape().byte_size() >= rhs.shape().byte_size() ? axes.lhs_contracting : axes.rhs_contracting;
  Dimensions order = Sequence(leader.size());
  std::ranges::sort(order, {}, [&](int64_t i) { return leader[i]; });
  const auto side = [&](Value value, const Dimensions& batch, const Dimensions& contracting, char letter) {
    return Side{value, batch, Complement(value.shape().rank(), Joined(batch, contracting)),
                Pick(contracting, order), letter};
  };
  return {side(lhs, axes.lhs_batch, axes.lhs_contracting, 'm'),
          side(rhs, axes.rhs_batch, axes.rhs_contracting, 'n')};
}

Value Unwidened(Value value) {
  if (value->opcode != Opcode::kConvert) return value;
  const Value source = value->operands[0];
  const bool widens = value.type() == kS32
                          ? Holds(kS8, source.type())
                          : (value.type() == kF32 || value.type() == kBF16 || value.type() == kF16) &&
                                Holds(value.type(), source.type());
  return widens ? source : value;
}

std::vector<std::array<ElementType, 2>> OperandTypes(const Instruction& dot) {
  const ElementType result = dot.shape().type;
  const ElementType lhs = Unwidened(dot.operands[0]).type(), rhs = Unwidened(dot.operands[1]).type();
  const auto holds_both = [&](ElementType type) { return Holds(type, lhs) && Holds(type, rhs); };
  if (IsInteger(result)) {
    return result == kS32 && holds_both(kS8) ? std::vector{std::array{kS8, kS8}}
                                             : std::vector<std::array<ElementType, 2>>();
  }
  if (IsComplex(result) || result == kF64) return {{result, result}};
  if (!IsFloat(result) || IsComplex(lhs) || IsComplex(rhs)) return {};
  std::vector<std::array<ElementType, 2>> types;
  if (IsFp8(dot.operands[0].type()) && IsFp8(dot.operands[1].type())) types.push_back({lhs, rhs});
  const ElementType half = result == kF16 || !holds_both(kBF16) ? kF16 : kBF16;
  if (holds_both(half)) types.push_back({half, half});
  types.push_back({kF32, kF32});
  return types;
}

bool IsWorthALibrary(const Instruction& dot, ElementType operand_type) {
  const auto [lhs, rhs] = SidesOf(dot);
  const double m = lhs.SizeOf(lhs.free), n = rhs.SizeOf(rhs.free), k = lhs.SizeOf(lhs.contracting);
  if (std::min({m, n, k}) == 1 || m * n * k < kSmallestMatrixProduct ||
      std::min(m, n) * k <= kLargestInRegisters) {
    return false;
  }
  if (IsFp8(operand_type)) return true;  // The program went to that trouble for the tensor cores.
  const ElementType weights = Unwidened(m < n ? rhs.value : lhs.value).type();
  const bool widens_weights = ByteWidth(weights) == 1 && IsFloat(dot.shape().type);
  return lhs.SizeOf(lhs.batch) * m * n * k >= kSmallestBatchProduct &&
         !(widens_weights && std::min(m, n) <= kMostRowsOverQuantizedWeights);
}

}  // namespace kiln::gpu
