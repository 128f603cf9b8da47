#include "xla/hlo/verifier.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "xla/hlo/shape_inference.h"
#include "xla/hlo/shape_rules.h"

namespace kiln {
namespace {

class Verifier {
 public:
  explicit Verifier(const Module& module) : module_(module) {}

  absl::Status VerifyComputation(const Computation& computation, int depth) {
    absl::flat_hash_set<const Instruction*> defined;
    defined.reserve(computation.instructions.size());
    const auto are_defined = [&](ValueSpan values) {
      return std::ranges::all_of(values, [&](Value value) {
        return defined.contains(value.instruction) && value.index >= 0 &&
               value.index < std::ssize(value->shapes);
      });
    };
    size_t parameter_count = 0;
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      KILN_REQUIRE(instruction != nullptr, "computation '", computation.name, "' holds a null instruction");
      KILN_REQUIRE(are_defined(instruction->operands), Describe(*instruction),
                   ": an operand is not defined earlier in computation '", computation.name, "'");
      KILN_RETURN_IF_ERROR(VerifyRegions(*instruction, depth));
      absl::Status status = VerifyShapes(*instruction);
      if (status.ok()) status = VerifyDevices(*instruction, module_);
      KILN_REQUIRE(status.ok(), Describe(*instruction), ": ", status.message());
      if (instruction->opcode == Opcode::kParameter) {
        const size_t number = instruction->get<Axis>().value;
        KILN_REQUIRE(
            number < computation.parameters.size() && computation.parameters[number] == instruction.get(),
            "computation '", computation.name, "' does not list parameter ", number, " in its place");
        ++parameter_count;
      }
      defined.insert(instruction.get());
    }
    KILN_REQUIRE(parameter_count == computation.parameters.size(), "computation '", computation.name,
                 "' lists a parameter that it does not hold");
    KILN_REQUIRE(are_defined(computation.results), "computation '", computation.name,
                 "' returns a value that it does not hold");
    return absl::OkStatus();
  }

 private:
  enum class Use : uint8_t { kOwned, kBeingCalled, kCalled };

  absl::Status VerifyRegions(const Instruction& instruction, int depth) {
    const bool is_call = instruction.opcode == Opcode::kCall;
    for (const std::shared_ptr<Computation>& region : instruction.regions) {
      KILN_REQUIRE(region != nullptr, Describe(instruction), ": a region is null");
      KILN_REQUIRE(depth < kMaxRegionDepth, Describe(instruction), ": computations nest more than ",
                   kMaxRegionDepth, " deep");
      const auto [use, is_new] = uses_.emplace(region.get(), is_call ? Use::kBeingCalled : Use::kOwned);
      if (!is_new) {
        KILN_REQUIRE(use->second != Use::kBeingCalled, Describe(instruction), ": computation '", region->name,
                     "' is recursive");
        KILN_REQUIRE(is_call && use->second == Use::kCalled, Describe(instruction),
                     ": only calls may share '", region->name, "'");
        continue;
      }
      KILN_RETURN_IF_ERROR(VerifyComputation(*region, depth + 1));
      if (is_call) uses_[region.get()] = Use::kCalled;
    }
    return absl::OkStatus();
  }

  const Module& module_;
  absl::flat_hash_map<const Computation*, Use> uses_;
};

absl::Status VerifyShardings(std::string_view what, const std::vector<Sharding>& shardings,
                             const Shapes& shapes, int64_t device_count) {
  KILN_REQUIRE(shardings.empty() || shardings.size() == shapes.size(), "there are ", shardings.size(),
               " shardings for ", shapes.size(), " ", what, "s");
  for (size_t i = 0; i < shardings.size(); ++i) {
    const absl::Status status = shardings[i].Check(shapes[i].rank(), device_count);
    KILN_REQUIRE(status.ok(), what, " ", i, ": ", status.message());
  }
  return absl::OkStatus();
}

absl::Status VerifyBoundary(const Module& module) {
  const Computation& entry = *module.entry;
  for (const auto& [parameter, result] : module.donations) {
    KILN_REQUIRE(parameter >= 0 && parameter < std::ssize(entry.parameters), "there is no parameter ",
                 parameter, " to donate");
    KILN_REQUIRE(result >= -1 && result < std::ssize(entry.results), "there is no result ", result,
                 " to take the memory of parameter ", parameter);
  }
  KILN_REQUIRE(
      module.result_memory_kinds.empty() || module.result_memory_kinds.size() == entry.results.size(),
      "there are ", module.result_memory_kinds.size(), " memory kinds for ", entry.results.size(),
      " results");
  if (module.parameter_shardings.empty() && module.result_shardings.empty()) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(VerifyShardings("parameter", module.parameter_shardings, entry.ParameterShapes(),
                                       module.partition_count));
  return VerifyShardings("result", module.result_shardings, ShapesOf(entry.results), module.partition_count);
}

}  // namespace

absl::Status Verify(const Module& module) {
  KILN_RETURN_IF_ERROR(VerifyStructure(module));
  return VerifyLimits(module);
}

absl::Status VerifyStructure(const Module& module) {
  KILN_REQUIRE(module.entry != nullptr, "the module has no entry computation");
  KILN_RETURN_IF_ERROR(VerifyDeviceCount(module));
  KILN_RETURN_IF_ERROR(Verifier(module).VerifyComputation(*module.entry, 0));
  return VerifyBoundary(module);
}

absl::Status VerifyDeviceCount(const Module& module) {
  KILN_REQUIRE(module.replica_count > 0 && module.partition_count > 0 &&
                   module.replica_count <= kMaxDevices / module.partition_count,
               "a program has from 1 to ", kMaxDevices, " devices");
  return absl::OkStatus();
}

absl::Status VerifyDevices(const Instruction& instruction, const Module& module) {
  if (const auto* collective = std::get_if<Collective>(&instruction.attributes)) {
    int64_t listed = 0;
    for (const std::vector<int64_t>& group : collective->groups) {
      listed += std::ssize(group);
      for (const int64_t device : group) {
        KILN_REQUIRE(device >= 0 && device < module.device_count(), "there is no device ", device, " among ",
                     module.device_count());
      }
    }
    KILN_REQUIRE(listed == module.device_count() || instruction.opcode == Opcode::kCollectivePermute ||
                     instruction.opcode == Opcode::kCollectiveBroadcast,
                 "its groups must list all ", module.device_count(), " devices");
  } else if (const auto* placement = std::get_if<Placement>(&instruction.attributes)) {
    const int64_t rank = instruction.shape().rank();
    KILN_RETURN_IF_ERROR(placement->sharding.Check(rank, module.partition_count));
    if (placement->kind == Placement::Kind::kConstraint) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(placement->manual.Check(rank, module.partition_count));
    KILN_RETURN_IF_ERROR(Sharding{.replicated = placement->manual_axes}.Check(0, module.partition_count));
    KILN_REQUIRE(AreIndependent(placement->sharding.UsedAxes(), placement->manual.UsedAxes()),
                 "an axis is both manual and not");
  } else if (const auto* call = std::get_if<CustomCall>(&instruction.attributes)) {
    KILN_REQUIRE(call->only_device >= -1 && call->only_device < module.partition_count, "there is no device ",
                 call->only_device, " among ", module.partition_count);
  }
  return absl::OkStatus();
}

absl::Status VerifyShapes(const Instruction& instruction) {
  KILN_ASSIGN_OR_RETURN(const Shapes shapes, InferShapes(instruction));
  KILN_REQUIRE(shapes == instruction.shapes, "the result must be ", shape_rules::Text(shapes), ", not ",
               shape_rules::Text(instruction.shapes));
  return absl::OkStatus();
}

}  // namespace kiln
