// What kiln.ops and the tuning table need of C++. xla/python/kiln/_kernels.py declares the other side. Each
// function returns the message of an error, or null.
#include <cstdint>
#include <string>
#include <vector>

#include "xla/base/options.h"
#include "xla/base/status.h"
#include "xla/runtime/attention/batch.h"
#include "xla/runtime/custom/kiln_kernel.h"
#include "xla/runtime/custom/tuning_table.h"
#include "xla/runtime/custom/user_kernels.h"

namespace kiln::pjrt {
namespace {

struct NamedArray {
  const char* name;  // Null for an operand, and an attribute's otherwise.
  KilnKernelArray array;
};

absl::Status CheckAttention(absl::Span<const NamedArray> arguments) {
  KernelCall call;
  std::vector<const void*> operands;
  for (const auto& [name, array] : arguments) {
    const std::optional<ElementType> type = ElementTypeNamed(array.type);
    KILN_REQUIRE(type.has_value(), "there is no element type named ", array.type);
    const Shape shape{*type, {array.dimensions, array.dimensions + array.rank}};
    if (name != nullptr) {
      call.attributes.push_back(
          {name,
           Literal(shape, absl::MakeSpan(static_cast<const std::byte*>(array.data), shape.byte_size()))});
    } else {
      call.operands.push_back(shape);
      operands.push_back(array.data);
    }
  }
  call.results = {call.operands.at(0)};
  KILN_ASSIGN_OR_RETURN(const AttentionProblem problem, AttentionProblem::Of(call));
  return attention::Batch::Of(problem, operands.data()).fault;
}

absl::StatusOr<std::string> TuningText(const char* flag) {
  if (flag != nullptr) return ReadTuningText(flag);
  KILN_ASSIGN_OR_RETURN(const Options options, Options::FromEnvironment());
  return ReadTuningText(options.tuning_table);
}

}  // namespace

extern "C" {

const char* KilnPythonLoadKernels(const char* path) { return KilnLoadKernels(path); }

const char* KilnPythonCheckAttention(const NamedArray* arguments, size_t count) {
  return MessageForC(CheckAttention({arguments, count}));
}

// `flag` is the value of xla_tuning_table among a compile's own options, or null.
const char* KilnPythonTuningText(const char* flag, void (*receive)(const char* text, size_t size)) {
  const absl::StatusOr<std::string> text = TuningText(flag);
  if (text.ok()) receive(text->data(), text->size());
  return MessageForC(text.status());
}

}  // extern "C"

}  // namespace kiln::pjrt
