#include "xla/backends/interface.h"

#include <string>

#include "xla/runtime/proto_conversion.h"
#include "xla/spmd/inspection.h"

namespace kiln {

void DescribeInterface(const Module& module, const Program& program, proto::Program& description) {
  description.set_name(module.name);
  for (const Instruction* parameter : module.entry->parameters) {
    *description.add_parameters() = ToProto(parameter->shape());
  }
  for (const Value result : module.entry->results) *description.add_results() = ToProto(result.shape());
  for (const Donation& donation : program.aliases) {
    proto::Alias& alias = *description.add_aliases();
    alias.set_parameter(static_cast<int>(donation.parameter));
    alias.set_result(static_cast<int>(donation.result));
  }
  for (const std::string& kind : module.result_memory_kinds) description.add_result_memory_kinds(kind);
  if (module.device_count() == 1) return;
  description.set_replica_count(static_cast<int>(module.replica_count));
  description.set_partition_count(static_cast<int>(module.partition_count));
  for (const Sharding& sharding : module.parameter_shardings) {
    description.add_parameter_shardings(SerializeAsOpSharding(sharding, module.partition_count));
  }
  for (const Sharding& sharding : module.result_shardings) {
    description.add_result_shardings(SerializeAsOpSharding(sharding, module.partition_count));
  }
}

}  // namespace kiln
