// The part of the verifier that holds a program to base/limits.h.
#include <algorithm>
#include <cstdlib>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/hlo/shape_rules.h"
#include "xla/hlo/verifier.h"

namespace kiln {
namespace {

// Doubles, since these numbers have yet to be shown to fit an integer.
double CountOf(DimensionSpan sizes) {
  double count = 1;
  for (const int64_t size : sizes) count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count;
}

// How far indices range along a padded dimension. Those that negative padding cuts off count too.
int64_t SpannedSize(int64_t size, int64_t low, int64_t high, int64_t interior) {
  if (shape_rules::PaddedSize(size, low, high, interior) == shape_rules::kTooLarge)
    return shape_rules::kTooLarge;
  return shape_rules::PaddedSize(size, std::abs(low), std::abs(high), interior);
}

absl::Status CheckTerms(const Shape& sums, DimensionSpan terms_of_each) {
  const double terms = CountOf(sums.dimensions) * CountOf(terms_of_each);
  KILN_REQUIRE(terms <= kMaxTerms, "it combines ", terms, " terms; the limit is ", kMaxTerms);
  return absl::OkStatus();
}

// Passes may store an operand with its padding, and even a window that lies outside it has indices.
absl::Status CheckWindow(const Window& window, Shape padded, DimensionSpan axes, const Shape& sums,
                         int64_t features = 1) {
  Dimensions terms = {features};
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowDimension& dimension = window.dimensions[i];
    int64_t& size = padded.dimensions[axes[i]];
    size = std::max(
        SpannedSize(size, dimension.padding_low, dimension.padding_high, dimension.base_dilation - 1),
        SpannedSize(dimension.size, 0, 0, dimension.window_dilation - 1));
    terms.push_back(dimension.size);
  }
  const absl::Status status = CheckLimits(padded);
  KILN_REQUIRE(status.ok(), "with its padding and dilation, ", status.message());
  return CheckTerms(sums, terms);
}

absl::Status CheckPadding(const Padding& padding, Shape padded) {
  for (int64_t i = 0; i < padded.rank(); ++i) {
    padded.dimensions[i] =
        SpannedSize(padded.dimensions[i], padding.low[i], padding.high[i], padding.interior[i]);
  }
  const absl::Status status = CheckLimits(padded);
  KILN_REQUIRE(status.ok(), "with its padding, ", status.message());
  return absl::OkStatus();
}

// What a computation amounts to once each use of a region has a copy of its own.
struct Extent {
  double instructions = 0;
  double bytes = 0;
  int depth = 0;
};

class Measurer {
 public:
  absl::StatusOr<Extent> Measure(const Computation& computation) {
    if (const auto known = extents_.find(&computation); known != extents_.end()) return known->second;
    Extent extent;
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      const absl::Status status = VerifyLimits(*instruction);
      if (!status.ok()) {
        return absl::Status(status.code(), absl::StrCat(Describe(*instruction), ": ", status.message()));
      }
      ++extent.instructions;
      for (const Shape& shape : instruction->shapes) extent.bytes += static_cast<double>(shape.byte_size());
      for (const std::shared_ptr<Computation>& region : instruction->regions) {
        KILN_ASSIGN_OR_RETURN(const Extent inner, Measure(*region));
        extent = {extent.instructions + inner.instructions, extent.bytes + inner.bytes,
                  std::max(extent.depth, inner.depth + 1)};
        KILN_REQUIRE(extent.depth <= kMaxRegionDepth, Describe(*instruction),
                     ": computations nest more than ", kMaxRegionDepth, " deep");
      }
    }
    return extents_[&computation] = extent;
  }

 private:
  absl::flat_hash_map<const Computation*, Extent> extents_;
};

}  // namespace

absl::Status VerifyLimits(const Module& module) {
  KILN_ASSIGN_OR_RETURN(const Extent extent, Measurer().Measure(*module.entry));
  KILN_REQUIRE(extent.instructions <= kMaxInstructions, "with its calls inlined, the program has ",
               extent.instructions, " instructions; the limit is ", kMaxInstructions);
  KILN_REQUIRE(extent.bytes <= kMaxProgramBytes, "the program's arrays add up to ", extent.bytes,
               " bytes; the limit is ", kMaxProgramBytes);
  return absl::OkStatus();
}

absl::Status VerifyLimits(const Instruction& instruction) {
  const size_t count = std::max(instruction.operands.size(), instruction.shapes.size());
  KILN_REQUIRE(count <= kMaxOperands, "it has ", count, " operands or results; the limit is ", kMaxOperands);
  for (const Shape& shape : instruction.shapes) KILN_RETURN_IF_ERROR(CheckLimits(shape));
  if (instruction.operands.empty()) return absl::OkStatus();

  const Shape& first = instruction.operands[0].shape();
  switch (instruction.opcode) {
    case Opcode::kPad: return CheckPadding(instruction.get<Padding>(), first);
    case Opcode::kDot:
      return CheckTerms(instruction.shape(),
                        Pick(first.dimensions, instruction.get<DotDimensions>().lhs_contracting));
    case Opcode::kReduceWindow:
      return CheckWindow(instruction.get<Window>(), first, Sequence(first.rank()), instruction.shape());
    case Opcode::kSelectAndScatter:
      return CheckWindow(instruction.get<Window>(), first, Sequence(first.rank()),
                         instruction.operands[1].shape());
    case Opcode::kConvolution: {
      const auto& convolution = instruction.get<Convolution>();
      return CheckWindow(convolution.window, first, DimensionSpan(convolution.input_layout).subspan(2),
                         instruction.shape(),
                         instruction.operands[1].dimensions()[convolution.kernel_layout[1]]);
    }
    default: return absl::OkStatus();
  }
}

}  // namespace kiln
