// For tests that lower HLO text, with no HLO pass, and look at the kernel IR.
#pragma once

#include <string>
#include <string_view>

#include "xla/hlo/ir.h"
#include "xla/kernel/program.h"

namespace kiln {

struct Lowered {
  // The text may use the f32 combiners `add` and `max`. `attributes` are those of the module.
  explicit Lowered(std::string_view computations, std::string_view attributes = "");

  std::string Text() const;  // The steps, after a newline, without the declarations of their arrays.

  Module module;
  Program program;
};

}  // namespace kiln
