#include "xla/backends/gpu/libraries/catalog.h"

#include <algorithm>
#include <charconv>
#include <variant>

#include "absl/strings/str_cat.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/libraries/device_libraries.h"

namespace kiln::gpu {
namespace {

using enum ElementType;
using libraries::IsFp8;
using libraries::MatmulProblem;
using libraries::Vendor;

constexpr int64_t kMebibyte = 1 << 20;
constexpr int kAda = 89, kHopper = 90, kMi300 = 0x942, kMi350 = 0x950;

int ArchitectureOf(std::string_view target) {
  if (target.starts_with("emulator")) return libraries::VendorOf(target) == Vendor::kAmd ? kMi300 : kHopper;
  const int base = target.starts_with("gfx") ? 16 : 10;
  const std::string_view digits = target.substr(std::min<size_t>(target.size(), 3));
  int number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

int64_t BytesOf(const std::vector<Shape>& shapes) {
  int64_t bytes = 0;
  for (const Shape& shape : shapes) bytes += shape.byte_size();
  return bytes;
}

}  // namespace

Catalog::Catalog(const Destination& destination, const Options& options)
    : options_(options),
      device_(destination.device),
      vendor_(libraries::VendorOf(destination.target)),
      is_emulated_(destination.target.starts_with("emulator")),
      architecture_(ArchitectureOf(destination.target)) {}

bool Catalog::MultipliesFp8(ElementType lhs, ElementType rhs) const {
  const bool is_fnuz = vendor_ == Vendor::kAmd && architecture_ == kMi300;
  if (!is_fnuz && (vendor_ == Vendor::kAmd ? architecture_ != kMi350 : architecture_ < kAda)) return false;
  const ElementType e4m3 = is_fnuz ? kF8E4M3FNUZ : kF8E4M3FN, e5m2 = is_fnuz ? kF8E5M2FNUZ : kF8E5M2;
  return lhs == e4m3 ? rhs == e4m3 || rhs == e5m2 : lhs == e5m2 && rhs == e4m3;
}

bool Catalog::FollowsRules(const MatmulProblem& problem) const {
  const ElementType operand = problem.lhs.type, result = problem.result.type;
  if (problem.batch > libraries::kLargestBlasLtBatch) return false;
  if (problem.has_aux && (problem.n % 8 != 0 || IsFp8(result))) return false;
  if (IsFp8(operand)) {
    // The type of the library's matrix C, which also decides the bias's.
    const ElementType wide = problem.addend.value_or(IsFp8(result) ? problem.bias.value_or(kBF16) : result);
    const bool is_half = wide == kF16 || wide == kBF16;
    const bool has_result = IsFp8(result) ? is_half && (result == operand || result == problem.rhs.type)
                                          : result == wide && (is_half || wide == kF32);
    return MultipliesFp8(operand, problem.rhs.type) && has_result &&
           (!problem.bias || problem.bias == (wide == kF16 ? kF16 : kBF16));
  }
  if (problem.addend.value_or(result) != result || problem.bias.value_or(result) != result) return false;
  if (operand == kF16 || operand == kBF16 || operand == kF32) return result == operand || result == kF32;
  if (problem.bias || problem.activation != libraries::Activation::kNone) return false;
  return operand == kS8 ? result == kS32
                        : result == operand && (vendor_ == Vendor::kNvidia || operand == kF64);
}

// What to set aside if the device cannot be asked. A thunk whose library then needs more borrows it.
int64_t Catalog::WorkspaceLimit(const libraries::Problem& problem) const {
  if (std::holds_alternative<MatmulProblem>(problem)) {
    return is_emulated_ ? 4096 : (architecture_ >= kHopper ? 32 : 4) * kMebibyte;  // NVIDIA's advice.
  }
  if (const auto* const transform = std::get_if<libraries::TransformProblem>(&problem)) {
    return RoundUp(BytesOf(transform->Operands()) + transform->Results().front().byte_size(), 256);
  }
  if (const auto* const convolution = std::get_if<libraries::ConvolutionProblem>(&problem)) {
    // Enough for a second copy of each array, with its channels padded for the tensor cores.
    const int64_t arrays = BytesOf(convolution->Operands()) + BytesOf(convolution->Results());
    return is_emulated_ ? 4096 : RoundUp(4 * arrays, 256) + 32 * kMebibyte;
  }
  return 0;
}

std::optional<int64_t> Catalog::AskDevice(const libraries::Problem& problem) {
  const auto [answer, is_new] =
      answers_.try_emplace(absl::StrCat(problem.index(), libraries::ToText(problem)));
  if (is_new) {
    const auto plan = libraries::PlanOn(*device_, problem, WorkspaceLimit(problem));
    if (plan.ok()) answer->second = (*plan)->workspace_bytes();
  }
  return answer->second;
}

std::optional<KernelCall> Catalog::Offer(const libraries::Problem& problem) {
  const auto* const matmul = std::get_if<MatmulProblem>(&problem);
  if (!options_.gpu_use_libraries || libraries::TargetOf(problem, vendor_).empty() ||
      !libraries::Check(problem).ok() || (matmul != nullptr && !FollowsRules(*matmul))) {
    return std::nullopt;
  }
  const std::optional<int64_t> workspace = device_ != nullptr ? AskDevice(problem) : WorkspaceLimit(problem);
  if (!workspace) return std::nullopt;
  KernelCall call = libraries::CallOf(problem, vendor_);
  if (*workspace > 0) SetInteger(call.attributes, libraries::kWorkspaceAttribute, *workspace);
  if (options_.gpu_autotune_level == 0 || options_.gpu_deterministic_ops) {
    SetInteger(call.attributes, libraries::kTimedAttribute, 0);
  }
  return call;
}

Values EmitCall(Builder& builder, const KernelCall& call, ValueSpan operands) {
  Instruction instruction{Opcode::kCustomCall, {call.results.begin(), call.results.end()}};
  for (size_t i = 0; i < operands.size(); ++i) {
    instruction.operands.push_back(builder.Reshape(operands[i], call.operands[i].dimensions));
  }
  instruction.attributes = CustomCall{.target = call.target, .attributes = call.attributes};
  return builder.Add(std::move(instruction))->results();
}

}  // namespace kiln::gpu
