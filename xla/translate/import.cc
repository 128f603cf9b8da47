// The module as a whole: its devices, and what its entry says of the arguments and results.
#include "xla/translate/import.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "xla/base/status.h"
#include "xla/hlo/verifier.h"
#include "xla/translate/functions.h"
#include "xla/translate/shardings.h"
#include "xla/translate/vhlo/program.h"

namespace kiln {
namespace {

using vhlo::NamedAttributes;

void ImportDonations(const vhlo::Attribute& arguments, Module& module) {
  for (size_t i = 0; i < arguments.elements.size(); ++i) {
    const vhlo::Attribute& result = arguments[i].Get("tf.aliasing_output");
    if (result || arguments[i].Get("jax.buffer_donor").Integer() != 0) {
      module.donations.push_back({static_cast<int64_t>(i), result ? result.Integer() : -1});
    }
  }
}

void ImportMemoryKinds(const vhlo::Attribute& results, Module& module) {
  const size_t count = module.entry->results.size();
  for (size_t i = 0; i < count; ++i) {
    const std::string_view kind = results[i].Get("mhlo.memory_kind").String();
    if (kind.empty()) continue;
    module.result_memory_kinds.resize(count, "device");
    module.result_memory_kinds[i] = kind;
  }
}

absl::Status ImportShardings(const vhlo::Attribute& dictionaries, const Shapes& shapes,
                             ShardingImporter& importer, std::vector<Sharding>& shardings) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(shardings.emplace_back(),
                          importer.Read(NamedAttributes(dictionaries[i]), 0, shapes[i].rank()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> Import(std::string_view bytecode) {
  KILN_ASSIGN_OR_RETURN(const vhlo::Program program, vhlo::Program::Read(bytecode));
  const vhlo::Operation& source = program.module();
  const vhlo::Operation* const main = program.Main();
  KILN_REQUIRE(main != nullptr,
               "The program has no VHLO function named 'main'; is it a portable StableHLO artifact?");
  const std::string_view name = source.String("sym_name");
  Module module{.name = std::string(name.empty() ? "main" : name),
                .replica_count = std::max<int64_t>(source.Integer("mhlo.num_replicas"), 1),
                .partition_count = std::max<int64_t>(source.Integer("mhlo.num_partitions"), 1)};
  KILN_RETURN_IF_ERROR(VerifyDeviceCount(module));

  Budget budget(bytecode.size());
  ShardingImporter shardings(&module, &budget);
  FunctionImporter functions(program, module, &shardings, &budget);
  for (const vhlo::Operation* definition : source.regions[0].operations) {
    KILN_RETURN_IF_ERROR(budget.Spend(definition->weight()));
    if (definition->name == "sdy.mesh") shardings.AddMesh(*definition);
    if (definition->is_function()) functions.Declare(*definition);
  }
  KILN_ASSIGN_OR_RETURN(module.entry, functions.Import("main"));

  const vhlo::Attribute &arguments = main->Get("arg_attrs"), &results = main->Get("res_attrs");
  ImportDonations(arguments, module);
  ImportMemoryKinds(results, module);
  if (module.partition_count > 1) {
    KILN_RETURN_IF_ERROR(
        ImportShardings(arguments, module.entry->ParameterShapes(), shardings, module.parameter_shardings));
    KILN_RETURN_IF_ERROR(
        ImportShardings(results, ShapesOf(module.entry->results), shardings, module.result_shardings));
  }
  return module;
}

}  // namespace

bool IsMlirBytecode(std::string_view bytes) { return bytes.starts_with(vhlo::kMagic); }
bool HoldsMlirBytecode(std::string_view bytes) { return absl::StrContains(bytes, vhlo::kMagic); }

absl::StatusOr<Module> ImportStableHlo(std::string_view bytecode) {
  KILN_ASSIGN_OR_RETURN(Module module, Import(bytecode));
  KILN_RETURN_IF_ERROR(Verify(module));
  return module;
}

}  // namespace kiln
