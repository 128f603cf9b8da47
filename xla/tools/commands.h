// The entry point of the `kiln` command, which xla/python/kiln/__main__.py calls.
#pragma once

#include <cstddef>

extern "C" {

// What only jaxlib can do. Each returns whether it succeeded. It points `reply` at its result, or else at an
// error message, which stays valid until the next call.
struct KilnPythonServices {
  const char* version;
  // From StableHLO in any form that MLIR reads to the portable bytecode.
  bool (*serialize)(const char* program, size_t size, const char** reply, size_t* reply_size);
  // Registers jaxlib's LAPACK routines as targets of custom calls.
  bool (*load_lapack)(const char** reply, size_t* reply_size);
};

// `words` leaves out the command's own name. Returns the exit status.
int KilnPythonMain(const char* const* words, size_t count, const KilnPythonServices* services);
}
