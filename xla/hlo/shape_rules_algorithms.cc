// Shape rules of the operations that combine many elements.
#include <limits>

#include "xla/hlo/shape_inference.h"
#include "xla/hlo/shape_rules.h"

namespace kiln::shape_rules {
namespace {

absl::StatusOr<Dimensions> WindowCounts(DimensionSpan sizes, const Window& window) {
  KILN_REQUIRE(window.dimensions.size() == sizes.size(), "the window must have ", sizes.size(),
               " dimensions, not ", window.dimensions.size());
  Dimensions counts;
  for (const WindowDimension& dimension : window.dimensions) {
    KILN_REQUIRE(dimension.size >= 0, "window sizes must not be negative");
    KILN_REQUIRE(dimension.stride > 0 && dimension.base_dilation > 0 && dimension.window_dilation > 0,
                 "window strides and dilations must be positive");
    counts.push_back(WindowCount(sizes[counts.size()], dimension));
  }
  return counts;
}

absl::StatusOr<Dimensions> ReducedSizes(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  if (instruction.opcode == Opcode::kReduceWindow) {
    return WindowCounts(operand.dimensions, instruction.get<Window>());
  }
  if (instruction.opcode == Opcode::kScan) {
    KILN_RETURN_IF_ERROR(
        CheckAxes("the dimension", {instruction.get<ScanOrder>().dimension}, operand.rank()));
    return operand.dimensions;
  }
  const Dimensions& axes = instruction.get<Axes>().values;
  KILN_RETURN_IF_ERROR(CheckAxes("dimensions", axes, operand.rank()));
  return Pick(operand.dimensions, Complement(operand.rank(), axes));
}

Inferred ProductResult(const Instruction& instruction, Dimensions sizes) {
  const ElementType type =
      instruction.shapes.empty() ? instruction.operands[0].type() : instruction.shape().type;
  KILN_REQUIRE(type != ElementType::kToken, "cannot make a token");
  return Shapes{{type, std::move(sizes)}};
}

Inferred Reduction(const Instruction& instruction) {
  const ValueSpan operands = instruction.operands;
  const size_t count = operands.size() / 2;
  KILN_REQUIRE(count > 0 && operands.size() % 2 == 0, "needs some arrays, and an initial value for each");
  KILN_RETURN_IF_ERROR(CheckCombiner(*instruction.regions[0], operands.first(count)));
  KILN_ASSIGN_OR_RETURN(const Dimensions sizes, ReducedSizes(instruction));
  Shapes shapes;
  for (size_t i = 0; i < count; ++i) {
    KILN_RETURN_IF_ERROR(CheckShape("the initial value", operands[count + i].shape(), {operands[i].type()}));
    shapes.push_back({operands[i].type(), sizes});
  }
  return shapes;
}

Inferred SelectAndScatter(const Instruction& instruction) {
  const Values& operands = instruction.operands;
  const Shape scalar{operands[0].type()};
  KILN_ASSIGN_OR_RETURN(const Dimensions counts,
                        WindowCounts(operands[0].dimensions(), instruction.get<Window>()));
  KILN_RETURN_IF_ERROR(CheckShape("the source", operands[1].shape(), {scalar.type, counts}));
  KILN_RETURN_IF_ERROR(CheckShape("the initial value", operands[2].shape(), scalar));
  KILN_RETURN_IF_ERROR(
      CheckRegion("the selector", *instruction.regions[0], {scalar, scalar}, {Shape{ElementType::kPred}}));
  KILN_RETURN_IF_ERROR(CheckCombiner(*instruction.regions[1], {operands[0]}));
  return Shapes{operands[0].shape()};
}

Inferred Dot(const Instruction& instruction) {
  const Shape& lhs = instruction.operands[0].shape();
  const Shape& rhs = instruction.operands[1].shape();
  const auto& dot = instruction.get<DotDimensions>();
  const Dimensions lhs_paired = Joined(dot.lhs_batch, dot.lhs_contracting);
  const Dimensions rhs_paired = Joined(dot.rhs_batch, dot.rhs_contracting);
  KILN_RETURN_IF_ERROR(CheckAxes("the lhs batch and contracting dimensions", lhs_paired, lhs.rank()));
  KILN_RETURN_IF_ERROR(CheckAxes("the rhs batch and contracting dimensions", rhs_paired, rhs.rank()));
  const Dimensions batch = Pick(lhs.dimensions, dot.lhs_batch);
  KILN_REQUIRE(batch == Pick(rhs.dimensions, dot.rhs_batch), "the batch dimensions of ", lhs, " and ", rhs,
               " must have the same sizes");
  KILN_REQUIRE(Pick(lhs.dimensions, dot.lhs_contracting) == Pick(rhs.dimensions, dot.rhs_contracting),
               "the contracting dimensions of ", lhs, " and ", rhs, " must have the same sizes");
  const Dimensions rows = Pick(lhs.dimensions, Complement(lhs.rank(), lhs_paired));
  const Dimensions columns = Pick(rhs.dimensions, Complement(rhs.rank(), rhs_paired));
  return ProductResult(instruction, Joined(Joined(batch, rows), columns));
}

Inferred Convolve(const Instruction& instruction) {
  const auto& convolution = instruction.get<Convolution>();
  const int64_t rank = std::ssize(convolution.window.dimensions) + 2;
  for (Value operand : instruction.operands) {
    KILN_REQUIRE(operand.shape().rank() == rank, "its window needs operands of rank ", rank, ", not ",
                 operand.shape());
  }
  for (const Dimensions* layout :
       {&convolution.input_layout, &convolution.kernel_layout, &convolution.output_layout}) {
    KILN_REQUIRE(std::ssize(*layout) == rank, "the dimension labels must name ", rank, " dimensions");
    KILN_RETURN_IF_ERROR(CheckAxes("the labelled dimensions", *layout, rank));
  }
  const Dimensions input = Pick(instruction.operands[0].dimensions(), convolution.input_layout);
  const Dimensions kernel = Pick(instruction.operands[1].dimensions(), convolution.kernel_layout);
  const int64_t feature_groups = convolution.feature_groups;
  const int64_t batch_groups = convolution.batch_groups;
  KILN_REQUIRE(std::min(feature_groups, batch_groups) == 1,
               "group counts must be positive, and one of them 1");
  KILN_REQUIRE(input[0] % batch_groups == 0, "a batch of ", input[0], " does not split into ", batch_groups,
               " groups");
  KILN_REQUIRE(input[1] % feature_groups == 0 && input[1] / feature_groups == kernel[1], input[1],
               " input features do not make ", feature_groups, " groups of the kernel's ", kernel[1]);
  KILN_REQUIRE(kernel[0] % (feature_groups * batch_groups) == 0, kernel[0],
               " output features do not split into ", feature_groups * batch_groups, " groups");
  for (int64_t i = 2; i < rank; ++i) {
    KILN_REQUIRE(convolution.window.dimensions[i - 2].size == kernel[i],
                 "the window must have the kernel's sizes, ", Text(DimensionSpan(kernel).subspan(2)));
  }
  KILN_ASSIGN_OR_RETURN(const Dimensions counts,
                        WindowCounts(DimensionSpan(input).subspan(2), convolution.window));
  const Dimensions output = Joined({input[0] / batch_groups, kernel[0]}, counts);
  return ProductResult(instruction, Pick(output, InversePermutation(convolution.output_layout)));
}

Inferred Sort(const Instruction& instruction) {
  const Values& operands = instruction.operands;
  KILN_REQUIRE(!operands.empty(), "needs at least one operand");
  KILN_RETURN_IF_ERROR(CheckSameSizes(operands));
  KILN_RETURN_IF_ERROR(
      CheckAxes("the dimension", {instruction.get<SortOrder>().dimension}, operands[0].shape().rank()));
  Shapes pairs;
  for (Value operand : operands) pairs.insert(pairs.end(), 2, Shape{operand.type()});
  KILN_RETURN_IF_ERROR(
      CheckRegion("the comparator", *instruction.regions[0], pairs, {Shape{ElementType::kPred}}));
  return ShapesOf(operands);
}

Inferred SelectTopK(const Instruction& instruction) {
  Shape shape = instruction.operands[0].shape();
  const int64_t k = instruction.get<TopK>().k;
  KILN_REQUIRE(shape.rank() > 0 && k >= 0 && k <= shape.dimensions.back(), "cannot take ", k,
               " elements from the last dimension of ", shape);
  KILN_REQUIRE(shape.dimensions.back() - 1 <= std::numeric_limits<int32_t>::max(),
               "positions in the last dimension of ", shape, " do not fit s32");
  shape.dimensions.back() = k;
  return Shapes{shape, shape.WithType(ElementType::kS32)};
}

Inferred Transform(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  const Fft::Kind kind = instruction.get<Fft>().kind;
  const Dimensions& lengths = instruction.get<Fft>().lengths;
  KILN_REQUIRE(!lengths.empty() && std::ssize(lengths) <= operand.rank(), "lengths ", Text(lengths),
               " do not fit ", operand);
  const ElementType component = ComponentType(operand.type);
  KILN_REQUIRE(BitWidth(component) >= 32, "is not defined for type ", operand.type);
  const Dimensions axes = instruction.get<Fft>().AxesIn(operand.rank());
  KILN_RETURN_IF_ERROR(CheckAxes("the dimensions", axes, operand.rank()));
  KILN_REQUIRE(axes.size() == lengths.size(), "needs one length for each of the dimensions ", Text(axes));
  Shape signal = operand.WithType(ComplexType(component));
  for (size_t i = 0; i < axes.size(); ++i) signal.dimensions[axes[i]] = lengths[i];
  Shape spectrum = signal;
  if (kind == Fft::Kind::kRealForward || kind == Fft::Kind::kRealInverse) {
    signal.type = component;
    if (lengths.back() > 0) spectrum.dimensions[axes.back()] = lengths.back() / 2 + 1;
  }
  const bool is_forward = kind == Fft::Kind::kForward || kind == Fft::Kind::kRealForward;
  KILN_RETURN_IF_ERROR(CheckShape("the operand", operand, is_forward ? signal : spectrum));
  return Shapes{is_forward ? spectrum : signal};
}

Inferred Triangular(const Instruction& instruction) {
  const Shape& matrix = instruction.operands.front().shape();
  const Shape& result = instruction.operands.back().shape();
  const int64_t rank = matrix.rank();
  KILN_REQUIRE(rank >= 2 && matrix.dimensions[rank - 2] == matrix.dimensions[rank - 1],
               "needs square matrices, not ", matrix);
  Shape expected = matrix;
  const int64_t free_axis = rank - (instruction.get<Triangle>().left_side ? 1 : 2);
  if (result.rank() == rank) expected.dimensions[free_axis] = result.dimensions[free_axis];
  KILN_RETURN_IF_ERROR(CheckShape("the right-hand side", result, expected));
  return Shapes{result};
}

Inferred RngBitGenerator(const Instruction& instruction) {
  const Shape& state = instruction.operands[0].shape();
  KILN_REQUIRE(state == (Shape{ElementType::kU64, {2}}) || state == (Shape{ElementType::kU64, {3}}),
               "the state must be u64[2] or u64[3], not ", state);
  KILN_ASSIGN_OR_RETURN(const Shape bits, Declared(instruction, 1));
  KILN_REQUIRE(IsInteger(bits.type) || IsFloat(bits.type), "cannot make ", bits);
  return Shapes{state, bits};
}

}  // namespace

Rule AlgorithmRule(Opcode opcode) {
  switch (opcode) {
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kScan: return Reduction;
    case Opcode::kSelectAndScatter: return SelectAndScatter;
    case Opcode::kDot: return Dot;
    case Opcode::kConvolution: return Convolve;
    case Opcode::kSort: return Sort;
    case Opcode::kTopK: return SelectTopK;
    case Opcode::kFft: return Transform;
    case Opcode::kCholesky:
    case Opcode::kTriangularSolve: return Triangular;
    case Opcode::kRngBitGenerator: return RngBitGenerator;
    default: return nullptr;
  }
}

}  // namespace kiln::shape_rules
