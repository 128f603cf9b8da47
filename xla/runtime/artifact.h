// What the compiler makes and the runtime loads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/literal.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

namespace format {
struct Bundle;
struct Variant;
}  // namespace format

// One program for one target. A file can hold several: see format/bundle.h.
struct Artifact {
  proto::Program program;
  std::vector<std::string> objects;  // Relocatable ELF files that define the kernels' symbols.
  std::vector<Literal> constants;
  std::string source;  // The program as it was given: StableHLO bytecode or HLO text.

  std::string Serialize() const;
  // A FailedPrecondition error means that another release made the code: compile SourceOf(bytes) instead.
  static absl::StatusOr<Artifact> Deserialize(std::string_view bytes);
  static absl::StatusOr<std::string> SourceOf(std::string_view bytes);

  // Both share the constants.
  absl::StatusOr<format::Bundle> ToBundle() const;
  static absl::StatusOr<Artifact> FromVariant(const format::Variant& variant);  // Leaves the source out.
};

}  // namespace kiln
