#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "xla/base/options.h"
#include "xla/codegen/target.h"
#include "xla/hlo/ir.h"

namespace kiln::cpu {

// The target of a custom call whose opaque bytes are a proto::OneDnnThunk.
inline constexpr std::string_view kOneDnnTarget = "__kiln$onednn";

// Turns products and convolutions into such calls: all that oneDNN accepts if --xla_cpu_use_onednn is set,
// and by default the large products that AMX can run, for which Kiln has no routine of its own.
absl::Status SelectOneDnn(Module& module, const Options& options, const Target& target, int threads);

}  // namespace kiln::cpu
