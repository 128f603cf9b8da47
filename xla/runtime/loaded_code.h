// The loader: turns relocatable x86-64 ELF objects into code that can be called.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln {

// Owns the mapping. No page of it is ever both writable and executable.
class LoadedCode {
 public:
  // The objects are position-independent, in the small code model. They may call each other, the routines
  // of kernel_abi.h and the few C library functions that LLVM emits calls to.
  // The host must have `cpu_features`; if any are given, the routines keep within them too.
  static absl::StatusOr<std::unique_ptr<LoadedCode>> Load(absl::Span<const std::string> objects,
                                                          absl::Span<const std::string> cpu_features = {});
  ~LoadedCode();
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  absl::StatusOr<void*> Find(std::string_view symbol) const;  // A symbol that is not local to its object.
  absl::StatusOr<absl::Span<char>> FindBytes(std::string_view symbol) const;  // Up to the end of its section.

 private:
  class Linker;
  LoadedCode() = default;

  absl::Span<char> mapping_;
  absl::flat_hash_map<std::string, absl::Span<char>> symbols_;
};

}  // namespace kiln
