#include "xla/codegen/target.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"
#include "xla/base/status.h"
#include "xla/runtime/cpu_features.h"

namespace kiln {
namespace {

// The values of --xla_cpu_max_isa, each with the features that it adds to the one before.
struct InstructionSet {
  std::string_view name;
  std::string_view required;
  std::string_view optional;
};
constexpr std::string_view kAmx = "AMX";
constexpr InstructionSet kInstructionSets[] = {
    {"SSE4_2", "sse3 ssse3 sse4.1 sse4.2 popcnt", ""},
    {"AVX", "avx", ""},
    {"AVX2", "avx2 fma f16c", "bmi bmi2 lzcnt"},
    {"AVX512", "avx512f avx512cd avx512bw avx512dq avx512vl", ""},
    {"AVX512_VNNI", "", "avx512vnni"},
    {"AVX512_BF16", "", "avx512bf16 avx512vbmi avx512vbmi2 avx512vpopcntdq avx512bitalg"},
    {kAmx, "", ""},
    {"AMX_FP16", "", ""},
};

std::vector<std::string> Words(std::string_view text) { return absl::StrSplit(text, ' ', absl::SkipEmpty()); }

// Adds the available features of the instruction sets up to `last`, and what follows from them.
Target WithFeatures(Target target, const llvm::StringMap<bool>& available, const InstructionSet& last) {
  const auto is_available = [&](const std::string& feature) { return available.lookup(feature); };
  for (const InstructionSet* set = kInstructionSets; set <= &last; ++set) {
    if (!absl::c_all_of(Words(set->required), is_available)) break;
    absl::c_copy(Words(set->required), std::back_inserter(target.features));
    absl::c_copy_if(Words(set->optional), std::back_inserter(target.features), is_available);
    if (set->name == kAmx) target.has_amx = is_available("amx-bf16") && is_available("amx-int8");
  }
  const auto has = [&](std::string_view feature) { return absl::c_linear_search(target.features, feature); };
  const bool avx512 = has("avx512f");
  target.element_features = {.x86 = true,
                             .fused_multiply_add = has("fma"),
                             .half_conversions = has("f16c"),
                             .avx512 = avx512,
                             .avx512_bf16 = has("avx512bf16"),
                             .flushes_denormals = true};
  target.vector_bytes = avx512 ? 64 : has("avx") ? 32 : 16;
  target.vector_registers = avx512 ? 32 : 16;
  target.has_masked_memory_ops = avx512;
  return target;
}

using TargetBySet = std::vector<Target>;  // One for each of kInstructionSets.

TargetBySet X86Targets(Target common, const llvm::StringMap<bool>& available) {
  [[maybe_unused]] static const bool initialized = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    return true;
  }();
  common.triple = "x86_64-unknown-linux-gnu";
  TargetBySet targets;
  for (const InstructionSet& set : kInstructionSets) targets.push_back(WithFeatures(common, available, set));
  return targets;
}

// Asking the processor is slow in a virtual machine, so it is done once.
const TargetBySet& HostTargets() {
  static const auto* const targets = new TargetBySet(X86Targets({.cpu = llvm::sys::getHostCPUName().str(),
                                                                 .l1_bytes = Level1CacheSize(),
                                                                 .l2_bytes = Level2CacheSize()},
                                                                llvm::sys::getHostCPUFeatures()));
  return *targets;
}

// For one of the levels that the x86-64 ABI defines.
TargetBySet LevelTargets(std::string_view level) {
  llvm::SmallVector<llvm::StringRef> features;
  llvm::X86::getFeaturesForCPU(level, features);
  llvm::StringMap<bool> available;
  for (const llvm::StringRef feature : features) {
    available[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, available);
  }
  const int64_t l2_bytes = available.contains("avx512f") ? 1 << 20 : 512 << 10;
  return X86Targets({.cpu = std::string(level), .l1_bytes = 32 << 10, .l2_bytes = l2_bytes}, available);
}

absl::StatusOr<Target> WithinInstructionSet(const TargetBySet& targets, std::string_view name) {
  if (targets.back().features.empty()) return Unimplemented("Kiln needs an x86-64 processor with SSE4.2");
  if (name.empty()) return targets.back();
  const auto* set = absl::c_find_if(kInstructionSets, [&](const InstructionSet& candidate) {
    return absl::EqualsIgnoreCase(candidate.name, name);
  });
  if (set != std::end(kInstructionSets)) return targets[set - kInstructionSets];
  const auto append_name = [](std::string* out, const InstructionSet& known) { out->append(known.name); };
  return InvalidArgument("xla_cpu_max_isa is '", name, "', which is not one of ",
                         absl::StrJoin(kInstructionSets, ", ", append_name));
}

// Armv8.0 with NEON, which every 64-bit Arm processor has.
Target ArmTarget() {
  [[maybe_unused]] static const bool initialized = [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return true;
  }();
  return {.triple = "aarch64-unknown-linux-gnu",
          .cpu = "generic",
          .features = {"neon"},
          .element_features = {.fused_multiply_add = true, .half_conversions = true},
          .vector_bytes = 16,
          .vector_registers = 32,
          .l1_bytes = 64 << 10,
          .l2_bytes = 512 << 10};
}

absl::StatusOr<Target> MachineNamed(std::string_view name, std::string_view max_isa) {
  if (name == "host") return WithinInstructionSet(HostTargets(), max_isa);
  if (name == "aarch64") return ArmTarget();
  KILN_REQUIRE(absl::c_linear_search(kCpuTargetNames, name), "there is no CPU target named '", name, "'");
  return WithinInstructionSet(LevelTargets(name), max_isa);
}

}  // namespace

absl::StatusOr<Target> HostTarget(const Options& options) { return CpuTarget("host", options); }

absl::StatusOr<Target> CpuTarget(std::string_view name, const Options& options) {
  KILN_ASSIGN_OR_RETURN(Target target, MachineNamed(name, options.cpu_max_isa));
  if (const int64_t bits = options.cpu_prefer_vector_width; bits != 0) {
    if (bits != 128 && bits != 256 && bits != 512) {
      return InvalidArgument("xla_cpu_prefer_vector_width is ", bits, ", which is not one of 128, 256, 512");
    }
    target.vector_bytes = std::min<int>(target.vector_bytes, bits / 8);
  }
  ElementFeatures& features = target.element_features;
  const bool fast_math = options.cpu_enable_fast_math;
  features.fast_min_max = options.cpu_enable_fast_min_max || (fast_math && !options.cpu_fast_math_honor_nans);
  features.approximate_functions = fast_math && !options.cpu_fast_math_honor_functions;
  features.flushes_denormals = options.cpu_ftz;
  features.avx512_bf16 &= options.cpu_ftz;  // Its conversion always flushes.
  target.optimizes = options.backend_optimization_level > 0;
  return target;
}

}  // namespace kiln
