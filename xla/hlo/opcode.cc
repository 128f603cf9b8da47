#include "xla/hlo/opcode.h"

#include <iterator>
#include <type_traits>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/attributes.h"

namespace kiln {
namespace {

template <typename Kind, size_t index = 0>
constexpr size_t IndexOf() {
  if constexpr (std::is_same_v<Kind, std::variant_alternative_t<index, Attributes>>) {
    return index;
  } else {
    return IndexOf<Kind, index + 1>();
  }
}

constexpr unsigned Bit(ElementKind kind) { return 1u << static_cast<int>(kind); }

constexpr unsigned kIntegers = Bit(ElementKind::kSigned) | Bit(ElementKind::kUnsigned);
constexpr unsigned kBits = kIntegers | Bit(ElementKind::kPred);
constexpr unsigned kFloats = Bit(ElementKind::kFloat);
constexpr unsigned kInexact = kFloats | Bit(ElementKind::kComplex);
constexpr unsigned kSignedNumbers = kInexact | Bit(ElementKind::kSigned);
constexpr unsigned kNumbers = kIntegers | kInexact;
constexpr unsigned kArrays = kBits | kInexact;
constexpr unsigned kTokens = Bit(ElementKind::kToken);
constexpr unsigned kAnything = kArrays | kTokens;

constexpr int kMany = Signature::kAnyNumber;

template <typename Kind = std::monostate>
constexpr Signature Takes(int operand_count, unsigned element_kinds, int region_count = 0) {
  return {operand_count, region_count, IndexOf<Kind>(), element_kinds};
}

enum Family : uint8_t { kStructural, kElementwise, kCommutative };  // Commutative ones are elementwise too.

struct Operation {
  Opcode opcode;
  std::string_view name;
  Signature signature;
  Family family = kStructural;
};

using enum Opcode;

constexpr Operation kOperations[] = {
    {kParameter, "parameter", Takes<Axis>(0, kAnything)},
    {kConstant, "constant", Takes<Literal>(0, kArrays)},
    {kIota, "iota", Takes<Axis>(0, kArrays)},

    {kAbs, "abs", Takes(1, kSignedNumbers), kElementwise},
    {kNegate, "negate", Takes(1, kNumbers), kElementwise},
    {kSign, "sign", Takes(1, kSignedNumbers), kElementwise},
    {kNot, "not", Takes(1, kBits), kElementwise},
    {kPopulationCount, "popcnt", Takes(1, kIntegers), kElementwise},
    {kCountLeadingZeros, "count-leading-zeros", Takes(1, kIntegers), kElementwise},
    {kIsFinite, "is-finite", Takes(1, kFloats), kElementwise},
    {kCeil, "ceil", Takes(1, kFloats), kElementwise},
    {kFloor, "floor", Takes(1, kFloats), kElementwise},
    {kRoundNearestAwayFromZero, "round-nearest-afz", Takes(1, kFloats), kElementwise},
    {kRoundNearestEven, "round-nearest-even", Takes(1, kFloats), kElementwise},
    {kSqrt, "sqrt", Takes(1, kInexact), kElementwise},
    {kRsqrt, "rsqrt", Takes(1, kInexact), kElementwise},
    {kCbrt, "cbrt", Takes(1, kInexact), kElementwise},
    {kExp, "exponential", Takes(1, kInexact), kElementwise},
    {kExpm1, "exponential-minus-one", Takes(1, kInexact), kElementwise},
    {kLog, "log", Takes(1, kInexact), kElementwise},
    {kLog1p, "log-plus-one", Takes(1, kInexact), kElementwise},
    {kLogistic, "logistic", Takes(1, kInexact), kElementwise},
    {kSin, "sine", Takes(1, kInexact), kElementwise},
    {kCos, "cosine", Takes(1, kInexact), kElementwise},
    {kTan, "tan", Takes(1, kInexact), kElementwise},
    {kTanh, "tanh", Takes(1, kInexact), kElementwise},
    {kErf, "erf", Takes(1, kFloats), kElementwise},
    {kReal, "real", Takes(1, kInexact), kElementwise},
    {kImag, "imag", Takes(1, kInexact), kElementwise},
    {kConvert, "convert", Takes(1, kArrays), kElementwise},
    {kReducePrecision, "reduce-precision", Takes<ReducedPrecision>(1, kFloats), kElementwise},
    {kBitcastConvert, "bitcast-convert", Takes(1, kArrays), kElementwise},
    {kAdd, "add", Takes(2, kArrays), kCommutative},
    {kSubtract, "subtract", Takes(2, kNumbers), kElementwise},
    {kMultiply, "multiply", Takes(2, kArrays), kCommutative},
    {kDivide, "divide", Takes(2, kNumbers), kElementwise},
    {kRemainder, "remainder", Takes(2, kIntegers | kFloats), kElementwise},
    {kMaximum, "maximum", Takes(2, kArrays), kCommutative},
    {kMinimum, "minimum", Takes(2, kArrays), kCommutative},
    {kPower, "power", Takes(2, kNumbers), kElementwise},
    {kAtan2, "atan2", Takes(2, kInexact), kElementwise},
    {kComplex, "complex", Takes(2, kFloats), kElementwise},
    {kAnd, "and", Takes(2, kBits), kCommutative},
    {kOr, "or", Takes(2, kBits), kCommutative},
    {kXor, "xor", Takes(2, kBits), kCommutative},
    {kShiftLeft, "shift-left", Takes(2, kIntegers), kElementwise},
    {kShiftRightArithmetic, "shift-right-arithmetic", Takes(2, kIntegers), kElementwise},
    {kShiftRightLogical, "shift-right-logical", Takes(2, kIntegers), kElementwise},
    {kCompare, "compare", Takes<Comparison>(2, kArrays), kElementwise},
    {kSelect, "select", Takes(3, kArrays), kElementwise},
    {kClamp, "clamp", Takes(3, kArrays), kElementwise},
    {kMultiplyAdd, "multiply-add", Takes(3, kFloats), kElementwise},

    {kBroadcast, "broadcast", Takes<Axes>(1, kArrays)},
    {kReshape, "reshape", Takes(1, kArrays)},
    {kTranspose, "transpose", Takes<Axes>(1, kArrays)},
    {kReverse, "reverse", Takes<Axes>(1, kArrays)},
    {kSlice, "slice", Takes<SliceBounds>(1, kArrays)},
    {kConcatenate, "concatenate", Takes<Axis>(kMany, kArrays)},
    {kPad, "pad", Takes<Padding>(2, kArrays)},
    {kDynamicSlice, "dynamic-slice", Takes(kMany, kArrays)},
    {kDynamicUpdateSlice, "dynamic-update-slice", Takes(kMany, kArrays)},
    {kGather, "gather", Takes<Indexing>(2, kArrays)},
    {kScatter, "scatter", Takes<Indexing>(kMany, kArrays, 1)},

    {kReduce, "reduce", Takes<Axes>(kMany, kArrays, 1)},
    {kReduceWindow, "reduce-window", Takes<Window>(kMany, kArrays, 1)},
    {kSelectAndScatter, "select-and-scatter", Takes<Window>(3, kArrays, 2)},
    {kDot, "dot", Takes<DotDimensions>(2, kArrays)},
    {kConvolution, "convolution", Takes<Convolution>(2, kArrays)},
    {kScan, "scan", Takes<ScanOrder>(kMany, kArrays, 1)},

    {kSort, "sort", Takes<SortOrder>(kMany, kArrays, 1)},
    {kTopK, "topk", Takes<TopK>(1, kBits | kFloats)},
    {kFft, "fft", Takes<Fft>(1, kInexact)},
    {kCholesky, "cholesky", Takes<Triangle>(1, kInexact)},
    {kTriangularSolve, "triangular-solve", Takes<Triangle>(2, kInexact)},
    {kRngBitGenerator, "rng-bit-generator", Takes<RngAlgorithm>(1, kIntegers)},

    {kAllReduce, "all-reduce", Takes<Collective>(kMany, kArrays, 1)},
    {kReduceScatter, "reduce-scatter", Takes<Collective>(kMany, kArrays, 1)},
    {kAllGather, "all-gather", Takes<Collective>(kMany, kArrays)},
    {kAllToAll, "all-to-all", Takes<Collective>(kMany, kArrays)},
    {kRaggedAllToAll, "ragged-all-to-all", Takes<Collective>(6, kArrays)},
    {kCollectivePermute, "collective-permute", Takes<Collective>(kMany, kArrays)},
    {kCollectiveBroadcast, "collective-broadcast", Takes<Collective>(kMany, kArrays)},
    {kDeviceNumber, "partition-id", Takes(0, kArrays)},
    {kShard, "shard", Takes<Placement>(1, kAnything)},

    {kCall, "call", Takes(kMany, kAnything, 1)},
    {kWhile, "while", Takes(kMany, kAnything, 2)},
    {kConditional, "conditional", Takes(kMany, kAnything, kMany)},
    {kCustomCall, "custom-call", Takes<CustomCall>(kMany, kAnything)},
    {kAfterAll, "after-all", Takes(kMany, kTokens)},
    {kOptimizationBarrier, "opt-barrier", Takes(kMany, kAnything)},
};

constexpr bool IsIndexedByOpcode() {
  for (const Operation& operation : kOperations) {
    if (static_cast<int>(operation.opcode) != &operation - kOperations) return false;
  }
  return std::size(kOperations) == kOpcodeCount;
}
static_assert(IsIndexedByOpcode());

const Operation& OperationOf(Opcode opcode) { return kOperations[static_cast<int>(opcode)]; }

}  // namespace

std::string_view Name(Opcode opcode) { return OperationOf(opcode).name; }

std::optional<Opcode> OpcodeNamed(std::string_view name) {
  static const auto& by_name = *[] {
    auto* map = new absl::flat_hash_map<std::string_view, Opcode>;
    for (const Operation& operation : kOperations) map->emplace(operation.name, operation.opcode);
    return map;
  }();
  const auto found = by_name.find(name);
  return found != by_name.end() ? std::optional(found->second) : std::nullopt;
}

bool IsElementwise(Opcode opcode) { return OperationOf(opcode).family != kStructural; }

bool IsCommutative(Opcode opcode) { return OperationOf(opcode).family == kCommutative; }

const Signature& SignatureOf(Opcode opcode) { return OperationOf(opcode).signature; }

}  // namespace kiln
