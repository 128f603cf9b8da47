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
  static Completion Failed(absl::Status error);
  void Finish(absl::Status status) const;  // Of one made by Pending. Only the first call counts.

  bool IsReady() const;
  bool HasSucceeded() const { return state_ == nullptr || (IsReady() && Wait().ok()); }
  absl::Status Wait() const;
  // Calls back at once if the outcome is known, and otherwise from the thread that finishes.
  void OnReady(Callback callback) const;

  bool operator==(const Completion&) const = default;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// How far the work that computes a value has come. On a CPU the two are one.
struct Progress {
  Completion issued;  // Work that now goes on the device's compute stream will find the value there.
  Completion done;
};

}  // namespace kiln::client
