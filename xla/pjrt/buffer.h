// PJRT_Buffer.
#pragma once

#include <memory>

#include "xla/client/buffer.h"
#include "xla/pjrt/device.h"

namespace kiln::pjrt {

struct Buffer {
  std::unique_ptr<client::Buffer> array;
  Memory* memory;
};

}  // namespace kiln::pjrt
