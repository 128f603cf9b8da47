// The operations of the IR. Their meaning is that of the StableHLO specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "xla/base/element_type.h"

namespace kiln {

// clang-format off
enum class Opcode : uint8_t {
  kParameter, kConstant, kIota,

  // Elementwise. All operands have the dimensions of the result: nothing broadcasts implicitly.
  kAbs, kNegate, kSign, kNot, kPopulationCount, kCountLeadingZeros, kIsFinite,
  kCeil, kFloor, kRoundNearestAwayFromZero, kRoundNearestEven,
  kSqrt, kRsqrt, kCbrt, kExp, kExpm1, kLog, kLog1p, kLogistic, kSin, kCos, kTan, kTanh, kErf,
  kReal, kImag, kConvert, kReducePrecision,
  kBitcastConvert,  // Between types of different widths it adds or drops a last dimension.
  kAdd, kSubtract, kMultiply, kDivide, kRemainder, kMaximum, kMinimum, kPower, kAtan2, kComplex,
  kAnd, kOr, kXor, kShiftLeft, kShiftRightArithmetic, kShiftRightLogical, kCompare,
  kSelect, kClamp,
  kMultiplyAdd,  // a * b + c on real floats, rounded once where the target can.

  // Data movement.
  kBroadcast, kReshape, kTranspose, kReverse, kSlice, kConcatenate, kPad,
  kDynamicSlice, kDynamicUpdateSlice, kGather, kScatter,

  // Combining many elements.
  kReduce, kReduceWindow, kSelectAndScatter, kDot, kConvolution,
  kScan,  // Inclusive running reduction along one dimension; operands and region as for kReduce.

  // Whole-array algorithms.
  kSort, kTopK, kFft, kCholesky, kTriangularSolve, kRngBitGenerator,

  // Collectives. Every device runs the same program, and so meets them in the same order.
  kAllReduce, kReduceScatter, kAllGather, kAllToAll, kRaggedAllToAll, kCollectivePermute, kCollectiveBroadcast,
  kDeviceNumber,  // A u32: the position of this device in the program's list.
  kShard,         // Says how its operand is divided. None remains once the program is partitioned.

  // Control and effects.
  kCall, kWhile, kConditional, kCustomCall, kAfterAll, kOptimizationBarrier,
};
// clang-format on

std::string_view Name(Opcode opcode);  // As in HLO text: "dynamic-slice".
std::optional<Opcode> OpcodeNamed(std::string_view name);
bool IsElementwise(Opcode opcode);
bool IsCommutative(Opcode opcode);
inline bool IsCollective(Opcode opcode) {
  return opcode >= Opcode::kAllReduce && opcode <= Opcode::kCollectiveBroadcast;
}
// Its result depends on more than its operands on this device.
inline bool SpansDevices(Opcode opcode) { return IsCollective(opcode) || opcode == Opcode::kDeviceNumber; }

inline constexpr int kOpcodeCount = static_cast<int>(Opcode::kOptimizationBarrier) + 1;

// What every instruction with some opcode has in common.
struct Signature {
  static constexpr int kAnyNumber = -1;
  int operand_count;
  int region_count;
  size_t attribute_index;  // Which alternative of Attributes it holds.
  unsigned element_kinds;  // Bit i is set if its operands may be of ElementKind i.

  bool Accepts(ElementType type) const { return element_kinds >> static_cast<int>(KindOf(type)) & 1; }
};
const Signature& SignatureOf(Opcode opcode);

template <typename Sink>
void AbslStringify(Sink& sink, Opcode opcode) {
  sink.Append(Name(opcode));
}

}  // namespace kiln
