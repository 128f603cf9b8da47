// What the two halves of the C interface share.
#pragma once

#include <exception>
#include <new>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kiln/c_api.h"
#include "xla/api/loader.h"
#include "xla/base/out_of_memory.h"
#include "xla/runtime/format/bundle.h"

struct KilnArtifact {
  explicit KilnArtifact(kiln::format::Bundle contents) : bundle(std::move(contents)) { Index(); }
  void Index();  // After each change to the signature.

  kiln::format::Bundle bundle;
  std::vector<KilnArrayInfo> parameters, results;
};

namespace kiln {

// Set when the compiler is linked in.
inline absl::StatusOr<Recompiler> (*make_recompiler)() = nullptr;

KilnStatus* ToHandle(const absl::Status& failure);

// Runs the body of an entry point. No exception may reach a caller in C.
template <typename Body>
KilnStatus* Guarded(Body body) noexcept try {
  const absl::Status status = body();
  return status.ok() ? nullptr : ToHandle(status);
} catch (const std::bad_alloc& error) {
  return ToHandle(OutOfMemory(error));
} catch (const std::exception& error) {
  return ToHandle(absl::InternalError(error.what()));
}

}  // namespace kiln
