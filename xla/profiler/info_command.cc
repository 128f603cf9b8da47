// `kiln info`.
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/codegen/target.h"
#include "xla/profiler/tables.h"
#include "xla/runtime/platforms.h"
#include "xla/tools/command.h"

namespace kiln::profiler {
namespace {

std::string GpusOf(std::string_view name) {
  const absl::StatusOr<Platform*> platform = FindPlatform(name);
  if (!platform.ok()) return absl::StrCat("none: ", platform.status().message());
  std::vector<std::string> devices;
  for (int i = 0; i < (*platform)->device_count(); ++i) {
    const absl::StatusOr<Device*> device = (*platform)->GetDevice(i);
    const DeviceDescription* const gpu = device.ok() ? &(*device)->description() : nullptr;
    devices.push_back(
        gpu ? absl::StrFormat("%s (%s, %s)", gpu->name, gpu->target, SizeText(gpu->memory_bytes))
            : std::string(device.status().message()));
  }
  return absl::StrJoin(devices, "; ");
}

class InfoCommand final : public tools::Command {
 public:
  absl::StatusOr<std::string> Run(const tools::Context& context) override {
    std::string text;
    const auto add = [&](std::string_view label, std::string_view value) {
      absl::StrAppendFormat(&text, "%-10s %s\n", label, value);
    };
    add("Kiln", context.version);
    // The versions of Python and JAX, then what is wrong.
    KILN_ASSIGN_OR_RETURN(std::vector<std::string> findings, context.call_python("_diagnosis.examine", {}));
    add("Python", findings.at(0));
    add("JAX", findings.at(1));
    findings.erase(findings.begin(), findings.begin() + 2);
    if (const absl::StatusOr<Target> host = HostTarget(context.options); host.ok()) {
      add("Processor", absl::StrFormat("%s, with %d-bit vectors", host->cpu, 8 * host->vector_bytes));
      add("ISA", absl::StrJoin(host->features, " "));
    } else {
      findings.emplace_back(host.status().message());
    }
    add("Threads", absl::StrCat(ThreadCount()));
    add("CUDA", GpusOf("cuda"));
    add("ROCm", GpusOf("rocm"));
    add("Flags", context.options.Changes().empty()
                     ? "the defaults"
                     : absl::StrJoin(context.options.Changes(), " ", absl::PairFormatter("=")));
    for (const std::string& problem : findings) add("Problem", problem);
    if (findings.empty()) add("Problems", "none found");
    return text;
  }
};

const bool kRegistered =
    tools::RegisterCommand<InfoCommand>("info", "Describe this machine and this installation");

}  // namespace
}  // namespace kiln::profiler
