#include "xla/passes/recognize_scans.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "xla/hlo/combiners.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"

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

bool Commutes(const Computation& combiner) {
  const std::optional<Opcode> opcode = BinaryOpcodeOf(combiner);
  return opcode && IsCommutative(*opcode);
}

// A window starts with its initial values, and a scan that goes backwards ends with them. The specification
// allows both, so samples are enough to keep the results alike wherever the place plainly matters.
bool HasNeutralStart(const Instruction& window) {
  const Computation& combiner = *window.regions[0];
  if (std::ranges::any_of(combiner.instructions, [](const auto& each) { return !each->regions.empty(); })) {
    return false;  // It may never end.
  }
  Literals initial;
  for (const Value operand : ValueSpan(window.operands).subspan(window.shapes.size())) {
    const std::optional<Literal> scalar = SplatOf(operand);
    if (!scalar) return false;
    initial.push_back(*scalar);
  }
  return std::ranges::all_of(std::array{0, 1}, [&](int number) {
    Literals sample, arguments = initial;
    for (const Shape& shape : window.shapes) sample.push_back(Literal::Scalar(shape.type, number));
    arguments.insert(arguments.end(), sample.begin(), sample.end());
    const absl::StatusOr<Literals> after = Evaluate(combiner, arguments);
    std::ranges::rotate(arguments, arguments.begin() + std::ssize(initial));
    const absl::StatusOr<Literals> before = Evaluate(combiner, arguments);
    return after.ok() && before.ok() && *after == sample && *before == sample;
  });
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
      if (!HasNeutralStart(instruction)) return std::nullopt;
      SwapOperands(*instruction.regions[0]);
    }
    return builder.Infer(Opcode::kScan, instruction.operands, *order, instruction.regions)->results();
  });
}

}  // namespace kiln
