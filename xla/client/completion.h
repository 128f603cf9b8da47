// The outcome of work that may still be under way.
#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

namespace kiln::client {

// Copies refer to the same outcome. Thread-safe.
class Completion {
 public:
  using Callback = absl::AnyInvocable<void(const absl::Status&) &&>;

  Completion() = default;  // Has already succeeded.
  static Completion Pending();
  void Finish(absl::Status status) const;  // Once, on a pending one.

  bool IsReady() const;
  absl::Status Wait() const;
  // Calls back at once if the outcome is known, and otherwise from the thread that finishes.
  void OnReady(Callback callback) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace kiln::client
