// Everything that a user can tune, through XLA_FLAGS or JAX's compiler_options.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

// A field is named as its flag is, less the prefix "xla_", and has a row in the table in options.cc.
struct Options {
  std::string dump_to;
  std::string dump_hlo_pass_re;
  std::string dump_hlo_module_re;
  bool dump_hlo_as_text = false;
  bool dump_hlo_as_proto = false;
  bool dump_hlo_as_dot = false;
  bool dump_hlo_as_html = false;
  bool dump_hlo_snapshots = false;

  std::string disable_hlo_passes;
  std::string enable_hlo_passes_only;
  bool verify_each_pass = false;
  int64_t backend_optimization_level = 3;
  int64_t force_host_platform_device_count = 1;

  std::string cpu_max_isa;
  int64_t cpu_prefer_vector_width = 0;  // In bits; 0 picks the fastest.
  int64_t cpu_parallel_codegen_split_count = 32;
  bool cpu_multi_thread_eigen = true;
  std::optional<bool> cpu_use_onednn;  // If unset, wherever it is expected to be faster.
  bool cpu_enable_concurrency_optimized_scheduler = false;
  bool cpu_enable_experimental_deallocation = true;
  bool cpu_enable_xprof_traceme = false;
  bool cpu_enable_mlir_tiling_and_fusion = true;
  bool cpu_enable_mlir_fusion_outlining = true;
  bool cpu_enable_custom_matmul_tiling = false;
  int64_t cpu_matmul_tiling_m_dim = 8;
  int64_t cpu_matmul_tiling_n_dim = 8;
  int64_t cpu_matmul_tiling_k_dim = 8;

  bool allow_excess_precision = true;
  bool cpu_ftz = true;
  bool cpu_enable_fast_min_max = false;
  bool cpu_enable_fast_math = false;
  bool cpu_fast_math_honor_nans = true;
  bool cpu_fast_math_honor_infs = true;
  bool cpu_fast_math_honor_functions = true;
  bool cpu_fast_math_honor_division = true;

  bool gpu_ftz = false;
  bool gpu_deterministic_ops = false;
  bool gpu_use_libraries = true;
  int64_t gpu_autotune_level = 4;
  std::string gpu_enable_command_buffer = "ALL";
  int64_t gpu_graph_min_graph_size = 2;
  std::string gpu_cuda_data_dir;

  int64_t gpu_all_reduce_combine_threshold_bytes = 1 << 20;
  int64_t collective_timeout_seconds = 300;
  std::string tuning_table;

  // The defaults, overridden by KILN_FLAGS and then by XLA_FLAGS.
  static absl::StatusOr<Options> FromEnvironment();
  // Applies text in the syntax of XLA_FLAGS.
  absl::Status SetAll(std::string_view flags);
  // `name` is in full: "xla_dump_to". XLA has hundreds of flags that mean nothing to Kiln, so any other
  // name that starts with "xla_" is ignored, unless it looks like a misspelling of one of Kiln's.
  absl::Status Set(std::string_view name, std::string_view value);
  // The names and values that Set needs to make these options from the defaults.
  std::vector<std::pair<std::string, std::string>> Changes() const;
};

struct FlagDescription {
  std::string_view name;
  std::string_view type;      // "bool", "int" or "string".
  std::string default_value;  // Empty for a flag that has no effect.
  std::string_view help;
  bool has_effect;
  bool known_to_jaxlib;  // If not, jaxlib ends the process on finding it in XLA_FLAGS.
};

std::vector<FlagDescription> ListFlags();

// Checks XLA_FLAGS, and moves the entries that only Kiln knows from there to KILN_FLAGS, in this process's
// environment. The JAX plugin must call this before jaxlib reads the variable.
absl::Status HideFlagsFromJaxlib();

}  // namespace kiln
