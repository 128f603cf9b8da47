#include "xla/passes/recognize_scans.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "xla/hlo/combiners.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/neutral_values.h"

namespace kiln {
namespace {

std::optional<ScanOrder> OrderOf(const Window& window, const Dimensions& sizes) {
  std::optional<ScanOrder> order;
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const WindowDimension& dimension = window.dimensions[i];
    if (dimension == WindowDimension{}) continue;
    const int64_t size = dimension.size;
    const bool forward = dimension == WindowDimension{.size = size, .padding_low = size - 1};
    const bool reverse = dimension == WindowDimension{.size = size, .padding_high = size - 1};
    if (order || size < sizes[i] || !(forward || reverse)) return std::nullopt;
    order = ScanOrder{i, reverse};
  }
  return order;
}

// A window is combined in ascending order, which a scan that goes backwards must do with its operands
// swapped.
void SwapOperands(Computation& combiner) {
  std::vector<Instruction*>& parameters = combiner.parameters;
  std::ranges::rotate(parameters, parameters.begin() + std::ssize(parameters) / 2);
  for (int64_t number = 0; Instruction* parameter : parameters) parameter->attributes = Axis{number++};
}

}  // namespace

absl::StatusOr<bool> RecognizeScans(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kReduceWindow) return std::nullopt;
    const std::optional<ScanOrder> order =
        OrderOf(instruction.get<Window>(), instruction.operands[0].dimensions());
    if (!order) return std::nullopt;
    if (order->reverse && !Commutes(*instruction.regions[0])) {
      // A window starts with its initial values, and this scan would end with them.
      if (!HasNeutralInitialValues(instruction)) return std::nullopt;
      SwapOperands(*instruction.regions[0]);
    }
    return builder.Infer(Opcode::kScan, instruction.operands, *order, instruction.regions)->results();
  });
}

}  // namespace kiln
