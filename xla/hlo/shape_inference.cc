#include "xla/hlo/shape_inference.h"

#include <algorithm>

#include "xla/hlo/shape_rules.h"

namespace kiln {
namespace shape_rules {
namespace {

absl::Status CheckSignature(const Instruction& instruction) {
  const Signature& signature = SignatureOf(instruction.opcode);
  const auto fits = [](int expected, int64_t actual) {
    return expected == Signature::kAnyNumber || expected == actual;
  };
  KILN_REQUIRE(fits(signature.operand_count, std::ssize(instruction.operands)), "needs ",
               signature.operand_count, " operands, not ", instruction.operands.size());
  KILN_REQUIRE(fits(signature.region_count, std::ssize(instruction.regions)), "needs ",
               signature.region_count, " computations, not ", instruction.regions.size());
  KILN_REQUIRE(instruction.attributes.index() == signature.attribute_index,
               "has the wrong kind of attributes");
  for (Value operand : instruction.operands) {
    KILN_REQUIRE(signature.Accepts(operand.type()), "is not defined for type ", operand.type());
  }
  for (const Shape& shape : instruction.shapes) KILN_REQUIRE(shape.IsValid(), shape, " is not a valid shape");
  return absl::OkStatus();
}

// An element that splits gains a last dimension, and elements that merge lose theirs.
Inferred BitcastConvert(const Shape& operand, ElementType type) {
  Shape result = operand.WithType(type);
  const int from = BitWidth(operand.type);
  const int to = BitWidth(type);
  KILN_REQUIRE(IsComplex(operand.type) == IsComplex(type), "cannot reinterpret ", operand.type, " as ", type);
  if (from > to) result.dimensions.push_back(from / to);
  if (from < to) {
    KILN_REQUIRE(operand.rank() > 0 && operand.dimensions.back() == to / from, "the last dimension of ",
                 operand, " must have size ", to / from, " to make ", type);
    result.dimensions.pop_back();
  }
  return Shapes{result};
}

Inferred Elementwise(const Instruction& instruction) {
  const Shape& shape = instruction.operands.back().shape();
  ValueSpan alike = instruction.operands;
  if (instruction.opcode == Opcode::kSelect) {
    KILN_RETURN_IF_ERROR(
        CheckShape("the condition", alike.front().shape(), shape.WithType(ElementType::kPred)));
    alike.remove_prefix(1);
  }
  for (Value operand : alike) {
    KILN_REQUIRE(operand.shape() == shape, "operands ", operand.shape(), " and ", shape,
                 " must have the same shape");
  }
  switch (instruction.opcode) {
    case Opcode::kAbs:
    case Opcode::kReal:
    case Opcode::kImag: return Shapes{shape.WithType(ComponentType(shape.type))};
    case Opcode::kIsFinite:
    case Opcode::kCompare: return Shapes{shape.WithType(ElementType::kPred)};
    case Opcode::kComplex:
      KILN_REQUIRE(BitWidth(shape.type) >= 32, "needs f32 or f64 operands, not ", shape.type);
      return Shapes{shape.WithType(ComplexType(shape.type))};
    case Opcode::kConvert:
    case Opcode::kBitcastConvert: {
      KILN_ASSIGN_OR_RETURN(const Shape declared, Declared(instruction));
      KILN_REQUIRE(declared.type != ElementType::kToken, "cannot make a token");
      if (instruction.opcode == Opcode::kBitcastConvert) return BitcastConvert(shape, declared.type);
      return Shapes{shape.WithType(declared.type)};
    }
    case Opcode::kReducePrecision: {
      const auto& precision = instruction.get<ReducedPrecision>();
      KILN_REQUIRE(precision.exponent_bits >= 1 && precision.mantissa_bits >= 0,
                   "needs at least 1 exponent bit and 0 mantissa bits");
      return Shapes{shape};
    }
    default: return Shapes{shape};
  }
}

Inferred Leaf(const Instruction& instruction) {
  const bool is_constant = instruction.opcode == Opcode::kConstant;
  KILN_ASSIGN_OR_RETURN(const Shape shape,
                        is_constant ? instruction.get<Literal>().shape() : Declared(instruction));
  KILN_REQUIRE(SignatureOf(instruction.opcode).Accepts(shape.type), "cannot make a ", shape.type);
  if (instruction.opcode == Opcode::kIota) {
    KILN_RETURN_IF_ERROR(CheckAxes("the dimension", {instruction.get<Axis>().value}, shape.rank()));
  }
  return Shapes{shape};
}

Inferred Call(const Instruction& instruction) {
  const Computation& callee = *instruction.regions.front();
  Shapes results = ShapesOf(callee.results);
  KILN_RETURN_IF_ERROR(CheckRegion("the callee", callee, ShapesOf(instruction.operands), results));
  return results;
}

Inferred While(const Instruction& instruction) {
  Shapes carries = ShapesOf(instruction.operands);
  KILN_RETURN_IF_ERROR(
      CheckRegion("the condition", *instruction.regions[0], carries, {Shape{ElementType::kPred}}));
  KILN_RETURN_IF_ERROR(CheckRegion("the body", *instruction.regions[1], carries, carries));
  return carries;
}

Inferred Conditional(const Instruction& instruction) {
  const ValueSpan operands = instruction.operands;
  KILN_REQUIRE(!operands.empty() && !instruction.regions.empty(), "needs an index and at least one branch");
  KILN_RETURN_IF_ERROR(CheckShape("the branch index", operands.front().shape(), {ElementType::kS32}));
  const Shapes arguments = ShapesOf(operands.subspan(1));
  Shapes results = ShapesOf(instruction.regions.front()->results);
  for (const std::shared_ptr<Computation>& branch : instruction.regions) {
    KILN_RETURN_IF_ERROR(CheckRegion("each branch", *branch, arguments, results));
  }
  return results;
}

absl::Status CheckLayouts(std::string_view what, const std::vector<Dimensions>& layouts,
                          const Shapes& shapes) {
  KILN_REQUIRE(layouts.empty() || layouts.size() == shapes.size(), "has ", layouts.size(), " layouts for ",
               shapes.size(), " ", what);
  for (size_t i = 0; i < layouts.size(); ++i) {
    KILN_REQUIRE(std::ssize(layouts[i]) == shapes[i].rank(), "layout ", Text(layouts[i]), " does not fit ",
                 shapes[i]);
    KILN_RETURN_IF_ERROR(CheckAxes("the layout", layouts[i], shapes[i].rank()));
  }
  return absl::OkStatus();
}

Inferred ForeignCall(const Instruction& instruction) {
  const auto& call = instruction.get<CustomCall>();
  KILN_REQUIRE(call.api_version >= 0 && call.api_version <= CustomCall().api_version, "API version ",
               call.api_version, " is unknown");
  const Shapes operands = ShapesOf(instruction.operands);
  KILN_RETURN_IF_ERROR(CheckLayouts("operands", call.operand_layouts, operands));
  KILN_RETURN_IF_ERROR(CheckLayouts("results", call.result_layouts, instruction.shapes));
  for (const Shapes* shapes : {&operands, &instruction.shapes}) {
    for (const Shape& shape : *shapes) {
      KILN_REQUIRE(call.batch_rank >= 0 && call.batch_rank <= shape.rank(), shape, " lacks ", call.batch_rank,
                   " batch dimensions");
    }
  }
  Dimensions aliased_results, aliased_operands;
  for (const auto& [result, operand] : call.aliases) {
    aliased_results.push_back(result);
    aliased_operands.push_back(operand);
  }
  KILN_RETURN_IF_ERROR(CheckAxes("the aliased results", aliased_results, std::ssize(instruction.shapes)));
  KILN_RETURN_IF_ERROR(CheckAxes("the aliased operands", aliased_operands, std::ssize(operands)));
  for (const auto& [result, operand] : call.aliases) {
    KILN_REQUIRE(instruction.shapes[result].byte_size() == operands[operand].byte_size(), "result ",
                 instruction.shapes[result], " cannot take the memory of operand ", operands[operand]);
  }
  return instruction.shapes;
}

Inferred ApplyRule(const Instruction& instruction) {
  using enum Opcode;
  if (IsElementwise(instruction.opcode)) return Elementwise(instruction);
  for (const auto rule_of : {MovementRule, AlgorithmRule, DeviceRule}) {
    if (const Rule rule = rule_of(instruction.opcode)) return rule(instruction);
  }
  switch (instruction.opcode) {
    case kParameter:
    case kConstant:
    case kIota: return Leaf(instruction);
    case kCall: return Call(instruction);
    case kWhile: return While(instruction);
    case kConditional: return Conditional(instruction);
    case kCustomCall: return ForeignCall(instruction);
    case kAfterAll: return Shapes{Shape{ElementType::kToken}};
    case kOptimizationBarrier: return ShapesOf(instruction.operands);
    default: return Unimplemented("has no shape rule");
  }
}

}  // namespace
}  // namespace shape_rules

absl::StatusOr<Shapes> InferShapes(const Instruction& instruction) {
  KILN_RETURN_IF_ERROR(shape_rules::CheckSignature(instruction));
  absl::StatusOr<Shapes> shapes = shape_rules::ApplyRule(instruction);
  if (!shapes.ok()) return shapes;
  for (const Shape& shape : *shapes) {
    KILN_REQUIRE(shape.IsValid(), "the result ", shape, " is not a valid shape");
  }
  return shapes;
}

int64_t WindowCount(int64_t size, const WindowDimension& window) {
  const int64_t padded =
      shape_rules::PaddedSize(size, window.padding_low, window.padding_high, window.base_dilation - 1);
  const int64_t extent = shape_rules::PaddedSize(window.size, 0, 0, window.window_dilation - 1);
  if (std::max(padded, extent) == shape_rules::kTooLarge) return shape_rules::kTooLarge;
  return padded <= 0 || extent > padded ? 0 : (padded - extent) / window.stride + 1;
}

}  // namespace kiln
