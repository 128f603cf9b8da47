// PJRT's layouts. Kiln's memory is always row-major, so like a memory kind, a layout that the user asks for
// is only a label: executables report it back, and buffers report how their memory really is.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "xla/base/shape.h"

namespace kiln::pjrt {

using Layout = std::string;  // In HLO's syntax: "{1,0}".

// The layouts of an executable's parameters or results.
class LayoutList {
 public:
  void Assign(absl::Span<const Shape> shapes, std::vector<Layout> requested);
  const std::vector<const Layout*>& pointers() const { return pointers_; }

 private:
  std::vector<Layout> layouts_;
  std::vector<const Layout*> pointers_;
};

}  // namespace kiln::pjrt
