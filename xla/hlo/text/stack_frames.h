// The tables at the head of a module, through which XLA's metadata names source locations.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/ir.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::text {

class StackFrames {
 public:
  // Reads whichever tables come next.
  void ParseTables(Scanner& scanner);
  // Reads "{op_name=... stack_frame_id=...}", or the older form with the file and line written out.
  Location ParseMetadata(Scanner& scanner) const;

 private:
  absl::flat_hash_map<int64_t, SourceLocation> frames_;
};

}  // namespace kiln::text
