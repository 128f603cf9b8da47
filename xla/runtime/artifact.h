// What the compiler makes and the runtime loads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/literal.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

struct Artifact {
  proto::Program program;
  std::vector<std::string> objects;  // Relocatable ELF files that define the kernels' symbols.
  std::vector<Literal> constants;
  std::string source;  // The program as it was given: StableHLO bytecode or HLO text.

  std::string Serialize() const;
  static absl::StatusOr<Artifact> Deserialize(std::string_view bytes);
};

}  // namespace kiln
