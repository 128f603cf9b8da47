// Drivers and vendors' libraries, which are loaded at run time so that Kiln builds and starts without them.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln {

// Stays loaded until the process ends.
class SharedLibrary {
 public:
  // Opens the first of `names`, such as {"libcufft.so.12", "libcufft.so.11"}, that is already loaded, or else
  // that loads. Each is sought by the dynamic linker, then in the nvidia/*/lib folders of pip's packages
  // beside Kiln, then under CUDA_HOME, /usr/local/cuda, ROCM_PATH and /opt/rocm. NOT_FOUND says what was
  // tried.
  static absl::StatusOr<SharedLibrary> Open(absl::Span<const std::string_view> names);

  const std::string& name() const { return name_; }  // The one that opened.
  void* Find(const char* symbol) const;              // Null if there is none.

  // Points `function` at the symbol, or says that the library lacks it.
  template <typename Function>
  absl::Status Bind(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(Find(symbol));
    return function != nullptr ? absl::OkStatus() : Lacks(symbol);
  }

 private:
  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  absl::Status Lacks(const char* symbol) const;

  void* handle_;
  std::string name_;
};

}  // namespace kiln
