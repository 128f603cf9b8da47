// Everything that a user can tune, through XLA_FLAGS or JAX's compiler_options.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

// A field is named as its flag is, less the prefix "xla_".
struct Options {
  std::string dump_to;
  std::string dump_hlo_pass_re;
  std::string dump_hlo_module_re;
  std::string disable_hlo_passes;
  std::string enable_hlo_passes_only;
  bool verify_each_pass = false;
  std::string cpu_max_isa;
  int64_t cpu_prefer_vector_width = 0;  // In bits; 0 picks the fastest.
  int64_t cpu_parallel_codegen_split_count = 32;
  bool cpu_multi_thread_eigen = true;
  bool cpu_enable_fast_min_max = false;

  // The defaults, overridden by XLA_FLAGS.
  static absl::StatusOr<Options> FromEnvironment();
  absl::Status Set(std::string_view flag, std::string_view value);
};

}  // namespace kiln
