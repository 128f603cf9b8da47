// PJRT's stream extension, by which DLPack orders Kiln's work with another library's on a GPU.
#pragma once

namespace kiln::pjrt {

const void* StreamExtension(const void* next);

}  // namespace kiln::pjrt
