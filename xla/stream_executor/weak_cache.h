// Values that all their users share, and that go with the last of them.
#pragma once

#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"

namespace kiln {

// A value's key(), of type Value::Key, may point into the value. Thread-safe, and must outlive its values.
template <typename Value>
class WeakCache {
 public:
  // `make` runs without a lock. If two threads make equal values at once, both get the same one.
  absl::StatusOr<std::shared_ptr<Value>> Get(
      const Value::Key& key, absl::FunctionRef<absl::StatusOr<std::unique_ptr<Value>>()> make) {
    std::unique_lock lock(mutex_);
    if (std::shared_ptr<Value> known = Find(key)) return known;
    lock.unlock();
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<Value> made, make());
    const std::lock_guard relock(mutex_);
    if (std::shared_ptr<Value> known = Find(key)) return known;
    std::shared_ptr<Value> value(made.release(), [this](Value* dropped) { Destroy(dropped); });
    values_.erase(key);  // Of a value that is being destroyed, and takes the key's contents with it.
    values_.emplace(value->key(), value);
    return value;
  }

 private:
  std::shared_ptr<Value> Find(const Value::Key& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? nullptr : found->second.lock();
  }

  void Destroy(Value* value) {
    const std::unique_ptr<Value> owned(value);
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(value->key());
    if (found != values_.end() && found->second.expired()) values_.erase(found);
  }

  ForkSafeMutex mutex_;
  absl::flat_hash_map<typename Value::Key, std::weak_ptr<Value>> values_;
};

}  // namespace kiln
