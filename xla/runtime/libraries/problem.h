// Calls to the vendors' libraries, and their form as custom calls:
//
//   cublaslt.matmul {lhs="bf16[mk]", rhs="bf16[kn]", result="bf16[mn]", m=64, n=96, k=32, epilogue="gelu"}
//
// Each attribute is a field of the problem, and is left out if it has its default value.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/runtime/custom/kernel_call.h"
#include "xla/stream_executor/libraries/convolution.h"
#include "xla/stream_executor/libraries/decomposition.h"
#include "xla/stream_executor/libraries/matmul.h"
#include "xla/stream_executor/libraries/transform.h"

namespace kiln::libraries {

using Problem = std::variant<MatmulProblem, TransformProblem, ConvolutionProblem, DecompositionProblem>;

// Attributes beside the problem's. The bytes of workspace that the program sets aside, by default none.
inline constexpr std::string_view kWorkspaceAttribute = "workspace";
// Unless this is 0, a call whose algorithm is not in the tuning table times the candidates at its first run.
inline constexpr std::string_view kTimedAttribute = "timed";

std::vector<std::string_view> TargetsOf(Vendor vendor);
std::string_view TargetOf(const Problem& problem, Vendor vendor);  // Empty if it has no such library.

// Whether the problem makes sense, and fits the libraries' 32-bit sizes.
absl::Status Check(const Problem& problem);

KernelCall CallOf(const Problem& problem, Vendor vendor);
absl::StatusOr<Problem> ProblemOf(const KernelCall& call);
std::string ToText(const Problem& problem);  // One line, which only equal problems of one kind share.

// Each result that takes the memory of an operand, with that operand.
std::vector<std::pair<int64_t, int64_t>> AliasesOf(const Problem& problem);

}  // namespace kiln::libraries
