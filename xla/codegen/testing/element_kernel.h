// Compiles one elementwise operation into a loop and runs it, for tests and measurements.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "xla/base/literal.h"
#include "xla/codegen/machine_code.h"
#include "xla/codegen/target.h"
#include "xla/hlo/attributes.h"
#include "xla/hlo/opcode.h"
#include "xla/runtime/loaded_code.h"

namespace kiln {

struct ElementOperation {
  Opcode opcode;
  std::vector<ElementType> operand_types;
  ElementType result_type;
  Attributes attributes;
  std::optional<Literal> constant;  // Takes the place of the last operand.
};

// This machine, capped to an instruction set as --xla_cpu_max_isa names it.
Target CappedTarget(std::string max_isa);
// One target for each way in which element code is emitted. The last is the portable code that GPUs get.
std::vector<Target> TestTargets();

Literal Array(ElementType type, absl::Span<const double> values);
// The first position at which the bits differ, other than between two NaNs.
std::optional<int64_t> FirstDifference(const Literal& a, const Literal& b);

// The function `kernel(buffers, count)`, whose buffers are the operands and then the result.
std::string CompileElementLoop(const Target& target, int lanes, const ElementOperation& operation,
                               CodeForm form);

class ElementKernel {
 public:
  ElementKernel(const Target& target, int lanes, const ElementOperation& operation);

  // The operands are one-dimensional, and do not include a constant one.
  Literal operator()(absl::Span<const Literal> operands) const;

 private:
  int lanes_;
  ElementType result_type_;
  bool flushes_denormals_;
  std::unique_ptr<LoadedCode> code_;
};

}  // namespace kiln
