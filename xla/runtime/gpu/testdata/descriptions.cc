// What the emulator needs to know of the test drivers' kernels.
#include "xla/runtime/emulator/grid_abi.h"

struct Description {
  kiln::EmulatedDescription kernel = {.warp_size = 32, .argument_count = 3};
  int64_t argument_bytes[3];
};

extern "C" const Description Add_description = {.argument_bytes = {16, 16, 16}};
extern "C" const Description Less_description = {.argument_bytes = {16, 16, 1}};
