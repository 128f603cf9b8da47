// Native output: a compiled program as a library or an object file, and a C header for it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "xla/runtime/artifact.h"

namespace kiln {

struct NativeOutput {
  enum class Form { kShared, kObject };

  Form form = Form::kShared;
  // The header goes beside it, and is named as the function is: out/libmodel.so brings out/model.h.
  std::string path;
  std::string name;  // Of the C function. By default the file's, less "lib" and its extension.
  // Any text: they are made into distinct C identifiers. Those that are missing or empty get numbers.
  std::vector<std::string> parameter_names, result_names;
};

// `artifact` must have been compiled for a CPU, with Destination::is_standalone. Only a shared library needs
// a linker. What native output cannot run, such as a Python callback, is an error that names it.
absl::Status WriteNativeOutput(const Artifact& artifact, const NativeOutput& output);

}  // namespace kiln
