#include "xla/fusion/reductions.h"

namespace kiln {
namespace {

constexpr double kMaxUnrolledCombiner = 100;  // In operations.

Dimensions WindowSizes(const Window& window) {
  Dimensions sizes;
  for (const WindowDimension& dimension : window.dimensions) sizes.push_back(dimension.size);
  return sizes;
}

}  // namespace

bool IsReduction(Opcode opcode) {
  return opcode == Opcode::kReduce || opcode == Opcode::kReduceWindow || opcode == Opcode::kDot ||
         opcode == Opcode::kConvolution;
}

Dimensions CombinedExtents(const Instruction& reduction) {
  const Dimensions& input = reduction.operands[0].dimensions();
  switch (reduction.opcode) {
    case Opcode::kReduce: return Pick(input, reduction.get<Axes>().values);
    case Opcode::kReduceWindow: return WindowSizes(reduction.get<Window>());
    case Opcode::kDot: return Pick(input, reduction.get<DotDimensions>().lhs_contracting);
    default: {
      const auto& convolution = reduction.get<Convolution>();
      const int64_t features = reduction.operands[1].dimensions()[convolution.kernel_layout[1]];
      return Joined(WindowSizes(convolution.window), {features});
    }
  }
}

ProductSizes SizesOf(const Instruction& product) {
  const int64_t depth = Product(CombinedExtents(product)), results = product.shape().element_count();
  if (depth == 0 || results == 0) return {0, 0, 0};
  if (product.opcode == Opcode::kDot) {
    const Shape& lhs = product.operands[0].shape();
    const int64_t batch = Product(Pick(lhs.dimensions, product.get<DotDimensions>().lhs_batch));
    const int64_t rows = lhs.element_count() / batch / depth;
    return {rows, results / batch / rows, depth};
  }
  const auto& convolution = product.get<Convolution>();
  const int64_t features = product.shape().dimensions[convolution.output_layout[1]];
  return {results / features, features / convolution.feature_groups / convolution.batch_groups, depth};
}

bool IsTiledProduct(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kDot && instruction.opcode != Opcode::kConvolution) return false;
  const auto [rows, columns, depth] = SizesOf(instruction);
  return rows > 8 && columns > 4 && depth > 4 && rows * columns * depth >= 1024;
}

double OperationCount(const Computation& region) {
  auto count = static_cast<double>(region.instructions.size() - region.parameters.size());
  for (const auto& instruction : region.instructions) {
    if (!IsReduction(instruction->opcode) || instruction->regions.empty()) continue;
    count += static_cast<double>(Product(CombinedExtents(*instruction))) *
             OperationCount(*instruction->regions[0]);
  }
  return count;
}

bool IsUnrolledReduction(const Instruction& instruction) {
  if (!IsReduction(instruction.opcode) || instruction.shapes.size() > 1) return false;
  // The terms of a plain reduce may each be a long expression; those of the others are mostly loads.
  const int64_t limit = instruction.opcode == Opcode::kReduce ? 4 : 9;
  if (Product(CombinedExtents(instruction)) > limit) return false;
  return instruction.regions.empty() ? !IsTiledProduct(instruction)
                                     : OperationCount(*instruction.regions[0]) <= kMaxUnrolledCombiner;
}

}  // namespace kiln
