// For tests that are written in HLO text.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "xla/hlo/text.h"

namespace kiln {

// The "HloModule" line, ENTRY, ROOT and any shape that can be inferred may be left out:
//   main { x = f32[4] parameter(0)  y = add(x, x) }
inline Module ParseOrDie(std::string_view text) {
  absl::StatusOr<Module> module = ParseModule(text);
  CHECK(module.ok()) << module.status().message() << "\n" << text;
  return *std::move(module);
}

// The text as ToText would print it, for comparing with a pass's output. Values' names make no difference.
inline std::string Canonical(std::string_view text) { return ToText(ParseOrDie(text)); }

}  // namespace kiln
