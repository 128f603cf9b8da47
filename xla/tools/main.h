// The entry point of the `kiln` command, which xla/python/kiln/__main__.py calls.
#pragma once

#include <cstddef>

extern "C" {

struct KilnPythonText {
  const char* data;
  size_t size;
};

// Calls a function of the `kiln` package, and returns whether it succeeded. Passes each of its results, or
// else its exception's message, to `receive` along with `receiver`.
using KilnPythonCaller = bool (*)(KilnPythonText function, const KilnPythonText* arguments, size_t count,
                                  void (*receive)(void* receiver, const char* data, size_t size),
                                  void* receiver);

// `words` leaves out the command's own name. Returns the exit status.
int KilnPythonMain(const char* const* words, size_t count, const char* version, KilnPythonCaller caller);
}
