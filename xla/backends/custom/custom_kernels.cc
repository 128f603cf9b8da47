#include "xla/backends/custom/custom_kernels.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/backends/custom/tuned_choices.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

constexpr size_t kLongestText = 64;

// A scalar or a short string as it is, and anything else as a hash that is the same in every process.
std::string ValueText(const ForeignAttribute& attribute) {
  std::string text;
  if (const Literal* const literal = std::get_if<Literal>(&attribute.value)) {
    for (int64_t i = 0; i < literal->shape().element_count(); ++i) {
      const std::complex<double> value = literal->GetComplex(i);
      absl::StrAppendFormat(&text, "%s%.9g", i == 0 ? "" : ",", value.real());
      if (value.imag() != 0) absl::StrAppendFormat(&text, "%+.9gi", value.imag());
    }
  } else if (const auto* const entries = std::get_if<ForeignDictionary>(&attribute.value)) {
    for (const ForeignAttribute& entry : *entries) {
      absl::StrAppend(&text, entry.name, ":", ValueText(entry), ";");
    }
  } else {
    text = std::get<std::string>(attribute.value);
  }
  if (text.size() <= kLongestText) return text;
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return absl::StrFormat("%016x", hash);
}

std::string ProblemText(const KernelCall& call) {
  std::string text =
      absl::StrCat(absl::StrJoin(call.operands, " "), " -> ", absl::StrJoin(call.results, " "));
  for (const ForeignAttribute& attribute : call.attributes) {
    absl::StrAppend(&text, " ", attribute.name, "=", ValueText(attribute));
  }
  return text;
}

class Resolver {
 public:
  Resolver(const Options& options, const Destination& destination)
      : destination_(destination), choices_(options, destination.target) {}

  absl::Status Resolve(const CustomKernel& kernel, Instruction& instruction) {
    KernelCall call = KernelCallOf(instruction);
    auto& attributes = std::get<CustomCall>(instruction.attributes);
    if (kernel.check) {
      KILN_ASSIGN_OR_RETURN(KernelTraits traits, kernel.check(call, destination_.device));
      KILN_RETURN_IF_ERROR(AddAliases(call, traits, attributes));
      KILN_RETURN_IF_ERROR(SetTunables(std::move(traits), attributes, call));
    }
    int64_t scratch_size = 0;
    if (kernel.scratch_size) {
      KILN_ASSIGN_OR_RETURN(scratch_size, kernel.scratch_size(call, destination_.device));
      KILN_REQUIRE(scratch_size >= 0 && scratch_size <= kMaxElementCount, "it asks for ", scratch_size,
                   " bytes of scratch memory");
    }
    const bool has_scratch = instruction.shapes.size() > call.results.size();
    if (scratch_size != 0 || has_scratch) {
      instruction.shapes.resize(call.results.size() + 1);
      instruction.shapes.back() = {ElementType::kU8, {scratch_size}};
      if (!has_scratch && !attributes.result_layouts.empty()) attributes.result_layouts.push_back({0});
      SetInteger(call.attributes, kScratchAttribute, scratch_size);
    }
    attributes.attributes = std::move(call.attributes);
    return absl::OkStatus();
  }

 private:
  static absl::Status AddAliases(const KernelCall& call, const KernelTraits& traits, CustomCall& attributes) {
    for (const auto& alias : traits.aliases) {
      const auto [result, operand] = alias;
      KILN_REQUIRE(result >= 0 && result < std::ssize(call.results) && operand >= 0 &&
                       operand < std::ssize(call.operands) && call.results[result] == call.operands[operand],
                   "its result ", result, " must have the shape of its operand ", operand,
                   ", which it updates");
      if (std::ranges::count(attributes.aliases, alias) != 0) continue;
      for (const auto& other : attributes.aliases) {
        KILN_REQUIRE(other.first != result && other.second != operand, "its result ", result,
                     " updates its operand ", operand, ", and the call aliases one of them otherwise");
      }
      attributes.aliases.push_back(alias);
    }
    return absl::OkStatus();
  }

  absl::Status SetTunables(KernelTraits traits, CustomCall attributes, KernelCall& call) {
    std::erase_if(traits.tunables,
                  [&](const Tunable& tunable) { return call.Find(tunable.name) != nullptr; });
    if (traits.tunables.empty()) return absl::OkStatus();
    TuningKey key{.kernel = call.target,
                  .problem = traits.problem.empty() ? ProblemText(call) : traits.problem};
    const TuningChoice choice = choices_.Choose(
        {std::move(key), std::move(traits.tunables), std::move(attributes), call.operands, call.results});
    for (const auto& [name, value] : choice) SetInteger(call.attributes, name, value);
    return choices_.status();
  }

  const Destination& destination_;
  TunedChoices choices_;
};

}  // namespace

KernelCall KernelCallOf(const Instruction& custom_call) {
  const CustomCall& attributes = custom_call.get<CustomCall>();
  KernelCall call{.target = attributes.target,
                  .results = {custom_call.shapes.begin(), custom_call.shapes.end()},
                  .attributes = attributes.attributes};
  for (const Value operand : custom_call.operands) call.operands.push_back(operand.shape());
  if (call.Find(kScratchAttribute) != nullptr && !call.results.empty()) call.results.pop_back();
  return call;
}

absl::Status ResolveCustomKernels(Module& module, const Options& options, const Destination& destination) {
  Resolver resolver(options, destination);
  absl::Status status;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      if (instruction->opcode != Opcode::kCustomCall || !status.ok()) continue;
      const std::string& target = instruction->get<CustomCall>().target;
      const CustomKernel* const kernel = FindCustomKernel(target, PlatformOfTarget(destination.target));
      if (kernel == nullptr) continue;
      if (const absl::Status error = resolver.Resolve(*kernel, *instruction); !error.ok()) {
        status = absl::Status(error.code(),
                              absl::StrCat(target, ": ", error.message(), "\n  in ", Describe(*instruction)));
      }
    }
  });
  return status;
}

}  // namespace kiln
