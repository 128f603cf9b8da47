// Random programs with random shardings, through the whole compiler and the host's collectives.
#include "xla/testing/random_shardings.h"

#include <deque>
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "xla/backends/backend.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/team.h"
#include "xla/runtime/executable.h"
#include "xla/stream_executor/host/host_device.h"
#include "xla/testing/devices.h"

namespace kiln {
namespace {

struct DeviceState {
  std::vector<void*> parameters, results;
  RunContext context;
};

absl::StatusOr<std::vector<Literals>> CompileAndRun(Module& module, LiteralSpan arguments) {
  Options options;
  options.allow_excess_precision = false;  // The evaluator rounds after every operation.
  KILN_ASSIGN_OR_RETURN(Artifact artifact, CompileModule(module, options));
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable, Executable::Load(std::move(artifact)));
  std::vector<Literals> parts = DivideArguments(module, arguments), results(parts.size());
  std::deque<DeviceState> states(parts.size());
  std::vector<DeviceRun> runs;
  for (size_t device = 0; device < parts.size(); ++device) {
    DeviceState& state = states[device];
    for (Literal& part : parts[device]) state.parameters.push_back(part.mutable_data());
    for (const Value result : module.entry->results) {
      state.results.push_back(results[device].emplace_back(result.shape()).mutable_data());
    }
    state.context.device_number = static_cast<int32_t>(device);
    runs.push_back({executable.get(), state.parameters, state.results, &state.context});
  }
  KILN_ASSIGN_OR_RETURN(
      const std::shared_ptr<Team> team,
      Team::Create(std::vector(parts.size(), TeamMember{.device = &HostDevice()}), nullptr));
  KILN_RETURN_IF_ERROR(Executable::RunTogether(runs, *team));
  return results;
}

TEST(RandomShardingsTest, CompiledCodeAgreesWithTheEvaluatorOnOneDevice) {
  EXPECT_EQ(FindShardingFault(/*default_count=*/60, CompileAndRun).value_or(""), "");
}

}  // namespace
}  // namespace kiln
