// Parses the instructions of one computation.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "xla/hlo/ir.h"
#include "xla/hlo/text/scanner.h"
#include "xla/hlo/text/stack_frames.h"
#include "xla/hlo/text/tree.h"

namespace kiln::text {

struct Definition {
  std::shared_ptr<Computation> computation;
  Tree parameters{.is_tuple = true};
  Tree result;
  int depth = 0;     // How deep the regions under it nest.
  size_t start = 0;  // In the text.
};
using Definitions = absl::node_hash_map<std::string_view, Definition>;

// Reads "{ instructions }", and checks each. Those that name one of `definitions` all share its computation.
Definition ParseBody(Scanner& scanner, const Definitions& definitions, const StackFrames& frames,
                     const Module& module);

}  // namespace kiln::text
