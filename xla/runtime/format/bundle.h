// What an artifact file holds: one program, compiled for one or more targets.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "xla/base/literal.h"
#include "xla/base/shared_bytes.h"

namespace kiln::format {

// Goes up with each release whose thunks or object code an earlier runtime would misread.
inline constexpr uint32_t kCodeVersion = 3;
inline constexpr uint32_t kOldestCodeVersion = 2;  // That this runtime runs.

struct NamedArray {
  std::string name;
  Shape shape;
};

struct Signature {
  std::string name;
  std::vector<NamedArray> parameters, results;
  std::string metadata;  // Of the front end that made the program. Python's describes its pytrees.
};

struct Variant {
  // All that is needed to compile it again.
  std::string target;
  absl::Cord source;
  std::vector<std::pair<std::string, std::string>> flags;

  // The parts of a kiln::Artifact, which mean something only if it has_usable_code().
  uint32_t code_version = kCodeVersion;
  absl::Cord program;
  std::vector<absl::Cord> objects;
  std::vector<Literal> constants;

  bool has_usable_code() const { return code_version >= kOldestCodeVersion && code_version <= kCodeVersion; }
};

// Copies share their bytes, and keep a mapped file mapped.
struct Bundle {
  Signature signature;
  std::vector<Variant> variants;
};

bool IsBundle(std::string_view bytes);  // By its first bytes.

// These read every format version so far.
absl::StatusOr<Bundle> ParseBundle(std::string_view bytes);  // From a copy of them.
absl::StatusOr<Bundle> ParseBundle(SharedBytes bytes, std::string_view file_name);
absl::StatusOr<Bundle> ReadBundle(const std::string& path);  // Maps the file.

// Equal parts are stored once, and so is a constant that is also part of a source.
absl::Cord SerializeBundle(const Bundle& bundle);
// Whatever happens, `path` then names either the file that it did before or the whole new one.
absl::Status WriteBundle(const Bundle& bundle, const std::string& path);

}  // namespace kiln::format
