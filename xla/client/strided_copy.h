// Copies between Kiln's dense arrays and the host's, which may have any strides.
#pragma once

#include "xla/base/shape.h"

namespace kiln::client {

// An array in the host's memory.
struct StridedArray {
  Shape shape;
  const void* data = nullptr;
  Dimensions byte_strides;  // May be zero or negative; empty means row-major.

  bool IsRowMajor() const;
};

// Writes the elements in row-major order, on several threads if they are many.
void CopyToRowMajor(const StridedArray& source, void* destination);

}  // namespace kiln::client
