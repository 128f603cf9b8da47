#include "xla/base/options.h"

#include <cstdlib>
#include <optional>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "xla/base/flag_syntax.h"
#include "xla/base/spelling.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

template <typename Type>
using Field = Type Options::*;

// Stands for the field of a flag whose value is checked and then dropped.
template <typename Type>
constexpr Field<Type> kNoEffect = nullptr;

constexpr bool kKilnOnly = false;

struct Flag {
  std::string_view name;
  // Gives the type and the default.
  std::variant<Field<bool>, Field<std::optional<bool>>, Field<int64_t>, Field<std::string>> field;
  std::string_view help;
  bool known_to_jaxlib = true;
};

// docs/flags.md lists these too, and a test compares the two.
constexpr Flag kFlags[] = {
    {"xla_dump_to", &Options::dump_to,
     "Directory that receives each stage of every compilation; - is standard output."},
    {"xla_dump_hlo_module_re", &Options::dump_hlo_module_re,
     "Dump only the programs whose name matches this regular expression."},
    {"xla_dump_hlo_pass_re", &Options::dump_hlo_pass_re,
     "Also dump the program after each pass that changes it and whose name matches."},
    {"xla_dump_hlo_as_text", &Options::dump_hlo_as_text,
     "Dump HLO as text, which is the default if no other form is asked for."},
    {"xla_dump_hlo_as_dot", &Options::dump_hlo_as_dot, "Dump HLO as a graph for Graphviz."},
    {"xla_dump_hlo_as_html", &Options::dump_hlo_as_html,
     "Dump HLO as a page in which operands link to their definitions."},
    {"xla_dump_hlo_as_proto", &Options::dump_hlo_as_proto,
     "Dump the protobuf of the program's buffers and thunks."},
    {"xla_dump_hlo_snapshots", &Options::dump_hlo_snapshots,
     "Dump the arguments and results of every run, as NumPy files."},

    {"xla_disable_hlo_passes", &Options::disable_hlo_passes,
     "Comma-separated names of optimisations to skip."},
    {"xla_enable_hlo_passes_only", &Options::enable_hlo_passes_only,
     "Comma-separated names of the only optimisations to run."},
    {"xla_verify_each_pass", &Options::verify_each_pass, "Check the program after every pass.", kKilnOnly},
    {"xla_backend_optimization_level", &Options::backend_optimization_level,
     "0 turns LLVM's optimisations off; 1 to 3 are alike."},
    {"xla_force_host_platform_device_count", &Options::force_host_platform_device_count,
     "Number of devices, which share one thread pool."},

    {"xla_cpu_max_isa", &Options::cpu_max_isa, "Newest instruction set to use, such as AVX2."},
    {"xla_cpu_prefer_vector_width", &Options::cpu_prefer_vector_width,
     "Vector width of generated code in bits; 0 picks the fastest."},
    {"xla_cpu_parallel_codegen_split_count", &Options::cpu_parallel_codegen_split_count,
     "Most parts of a program to compile in parallel."},
    {"xla_cpu_multi_thread_eigen", &Options::cpu_multi_thread_eigen,
     "If false, products, convolutions and FFTs run on one thread."},
    {"xla_cpu_use_onednn", &Options::cpu_use_onednn,
     "Whether oneDNN runs the products and convolutions that it can."},
    {"xla_cpu_enable_concurrency_optimized_scheduler", &Options::cpu_enable_concurrency_optimized_scheduler,
     "Run independent one-thread kernels side by side, at a cost in memory."},
    {"xla_cpu_enable_experimental_deallocation", &Options::cpu_enable_experimental_deallocation,
     "If false, no temporary reuses the memory of another.", kKilnOnly},
    {"xla_cpu_enable_xprof_traceme", &Options::cpu_enable_xprof_traceme,
     "Give jax.profiler a span for each kernel on a GPU too, which turns graphs off."},
    {"xla_cpu_enable_mlir_tiling_and_fusion", &Options::cpu_enable_mlir_tiling_and_fusion,
     "If false, each operation is a kernel of its own.", kKilnOnly},
    {"xla_cpu_enable_mlir_fusion_outlining", &Options::cpu_enable_mlir_fusion_outlining,
     "If false, equal kernels do not share their code.", kKilnOnly},
    {"xla_cpu_enable_custom_matmul_tiling", &Options::cpu_enable_custom_matmul_tiling,
     "Cut products into tiles of the next three sizes.", kKilnOnly},
    {"xla_cpu_matmul_tiling_m_dim", &Options::cpu_matmul_tiling_m_dim, "Rows in a tile of a product.",
     kKilnOnly},
    {"xla_cpu_matmul_tiling_n_dim", &Options::cpu_matmul_tiling_n_dim, "Columns in a tile of a product.",
     kKilnOnly},
    {"xla_cpu_matmul_tiling_k_dim", &Options::cpu_matmul_tiling_k_dim,
     "Terms of each sum in a tile of a product.", kKilnOnly},

    {"xla_allow_excess_precision", &Options::allow_excess_precision,
     "If false, every bf16 operation rounds its result."},
    {"xla_cpu_ftz", &Options::cpu_ftz, "Flush subnormal f32 and f64 numbers to zero."},
    {"xla_cpu_enable_fast_min_max", &Options::cpu_enable_fast_min_max,
     "If true, minimum and maximum may drop NaN."},
    {"xla_cpu_enable_fast_math", &Options::cpu_enable_fast_math,
     "Allow reassociation and ignore the sign of zero. The next four need this."},
    {"xla_cpu_fast_math_honor_nans", &Options::cpu_fast_math_honor_nans,
     "If false, assume that no value is NaN."},
    {"xla_cpu_fast_math_honor_infs", &Options::cpu_fast_math_honor_infs,
     "If false, assume that no value is infinite."},
    {"xla_cpu_fast_math_honor_functions", &Options::cpu_fast_math_honor_functions,
     "If false, approximate f32 math functions."},
    {"xla_cpu_fast_math_honor_division", &Options::cpu_fast_math_honor_division,
     "If false, multiply by the reciprocal of a divisor that repeats."},

    {"xla_gpu_ftz", &Options::gpu_ftz, "Flush subnormal f32 numbers to zero."},
    {"xla_gpu_deterministic_ops", &Options::gpu_deterministic_ops,
     "Give the same bits on every run: no float atomics and no timed choices."},
    {"xla_gpu_use_libraries", &Options::gpu_use_libraries,
     "If false, generated kernels replace cuBLASLt and the other libraries.", kKilnOnly},
    {"xla_gpu_autotune_level", &Options::gpu_autotune_level,
     "0 takes a library's first algorithm; any other level times them."},
    {"xla_gpu_enable_command_buffer", &Options::gpu_enable_command_buffer,
     "Empty turns graphs off; any list of kinds turns them on for all."},
    {"xla_gpu_graph_min_graph_size", &Options::gpu_graph_min_graph_size,
     "Fewest thunks that replay as a graph."},
    {"xla_gpu_cuda_data_dir", &Options::gpu_cuda_data_dir,
     "CUDA installation whose bin/ptxas assembles the kernels."},
    {"xla_gpu_all_reduce_combine_threshold_bytes", &Options::gpu_all_reduce_combine_threshold_bytes,
     "Most bytes in one combined collective, on any device."},
    {"xla_collective_timeout_seconds", &Options::collective_timeout_seconds,
     "How long a collective waits for a peer before it fails.", kKilnOnly},
    {"xla_tuning_table", &Options::tuning_table,
     "The table that `kiln tune` wrote, or none. If unset, kiln/tuning.txt in the cache folder.", kKilnOnly},

    {"xla_cpu_use_thunk_runtime", kNoEffect<bool>, "Kiln has one runtime."},
    {"xla_embed_ir_in_executable", kNoEffect<bool>, "Use xla_dump_to to read the generated code."},
    {"xla_dump_hlo_as_url", kNoEffect<bool>, "Use xla_dump_hlo_as_html."},
    {"xla_gpu_enable_latency_hiding_scheduler", kNoEffect<bool>,
     "Collectives always overlap with independent work."},
    {"xla_gpu_enable_triton_gemm", kNoEffect<bool>, "Kiln does not use Triton."},
    {"xla_gpu_triton_gemm_any", kNoEffect<bool>, "Kiln does not use Triton."},
    {"xla_gpu_enable_cublaslt", kNoEffect<bool>, "Use xla_gpu_use_libraries."},
};

const Flag* FindFlag(std::string_view name) {
  for (const Flag& flag : kFlags) {
    if (flag.name == name) return &flag;
  }
  return nullptr;
}

std::string_view TypeName(const Flag& flag) {
  constexpr std::string_view kNames[] = {"bool", "bool", "int", "string"};
  return kNames[flag.field.index()];
}

bool Parse(std::string_view text, bool& value) {
  const std::string word = absl::AsciiStrToLower(text);
  value = word == "true" || word == "1";
  return value || word == "false" || word == "0";
}
bool Parse(std::string_view text, std::optional<bool>& value) { return Parse(text, value.emplace()); }
bool Parse(std::string_view text, int64_t& value) { return absl::SimpleAtoi(text, &value) && value >= 0; }
bool Parse(std::string_view text, std::string& value) {
  value = text;
  return true;
}

std::string Format(bool value) { return value ? "true" : "false"; }
std::string Format(std::optional<bool> value) { return value ? Format(*value) : "unset"; }
std::string Format(int64_t value) { return absl::StrCat(value); }
std::string Format(const std::string& value) { return value; }

// Accepts a name that is not in the table if it may be one of XLA's own.
absl::Status CheckForeignName(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Flag& flag : kFlags) names.push_back(flag.name);
  const std::string suggestion = Suggestion(name, names);
  // Many of XLA's flags have a twin for another device, one letter away.
  const bool is_twin =
      FindFlag(absl::StrReplaceAll(name, {{"_gpu_", "_cpu_"}, {"_tpu_", "_cpu_"}})) != nullptr;
  if (is_twin || (name.starts_with("xla_") && suggestion.empty())) return absl::OkStatus();
  return InvalidArgument("No such compile option: '", name, "'", suggestion);
}

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

absl::StatusOr<Options> Options::FromEnvironment() {
  Options options;
  for (const char* variable : {"KILN_FLAGS", "XLA_FLAGS"}) {
    const absl::Status status = options.SetAll(Variable(variable));
    if (!status.ok()) return InvalidArgument(variable, ": ", status.message());
  }
  return options;
}

absl::Status Options::SetAll(std::string_view flags) {
  return ForEachFlag(flags, [&](const FlagSetting& setting) {
    const Flag* flag = FindFlag(setting.name);
    KILN_REQUIRE(flag == nullptr || setting.value || TypeName(*flag) == "bool", "--", setting.name,
                 " needs a value, as in --", setting.name, "=VALUE");
    return Set(setting.name, setting.value.value_or("true"));
  });
}

absl::Status Options::Set(std::string_view name, std::string_view value) {
  const Flag* flag = FindFlag(name);
  if (flag == nullptr) return CheckForeignName(name);
  const auto assign = [&]<typename Type>(Field<Type> field) {
    Type parsed;
    if (!Parse(value, parsed)) return false;
    if (field != nullptr) this->*field = std::move(parsed);
    return true;
  };
  if (std::visit(assign, flag->field)) return absl::OkStatus();
  return InvalidArgument("While setting option ", name, ", '", value, "' is not a valid ", TypeName(*flag),
                         " value. Use ",
                         TypeName(*flag) == "bool" ? "true or false." : "a whole number, 0 or more.");
}

std::vector<std::pair<std::string, std::string>> Options::Changes() const {
  const Options defaults;
  std::vector<std::pair<std::string, std::string>> changes;
  for (const Flag& flag : kFlags) {
    const auto compare = [&](auto field) {
      if (field != nullptr && this->*field != defaults.*field) {
        changes.emplace_back(flag.name, Format(this->*field));
      }
    };
    std::visit(compare, flag.field);
  }
  return changes;
}

std::vector<FlagDescription> ListFlags() {
  const Options defaults;
  std::vector<FlagDescription> descriptions;
  for (const Flag& flag : kFlags) {
    const auto describe = [&](auto field) -> FlagDescription {
      const bool has_effect = field != nullptr;
      return {flag.name, TypeName(flag), has_effect ? Format(defaults.*field) : "",
              flag.help, has_effect,     flag.known_to_jaxlib};
    };
    descriptions.push_back(std::visit(describe, flag.field));
  }
  return descriptions;
}

absl::Status HideFlagsFromJaxlib() {
  KILN_RETURN_IF_ERROR(Options::FromEnvironment().status());
  std::string kept, hidden;
  KILN_RETURN_IF_ERROR(ForEachFlag(Variable("KILN_FLAGS"), [&](const FlagSetting& setting) {
    absl::StrAppend(&hidden, setting.spelling, " ");
    return absl::OkStatus();
  }));
  const size_t already_hidden = hidden.size();
  KILN_RETURN_IF_ERROR(ForEachFlag(Variable("XLA_FLAGS"), [&](const FlagSetting& setting) {
    const Flag* flag = FindFlag(setting.name);
    absl::StrAppend(flag == nullptr || flag->known_to_jaxlib ? &kept : &hidden, setting.spelling, " ");
    return absl::OkStatus();
  }));
  if (hidden.size() > already_hidden) {
    setenv("XLA_FLAGS", kept.c_str(), /*overwrite=*/1);
    setenv("KILN_FLAGS", hidden.c_str(), /*overwrite=*/1);
  }
  return absl::OkStatus();
}

}  // namespace kiln
