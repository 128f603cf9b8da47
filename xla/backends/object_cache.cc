#include "xla/backends/object_cache.h"

#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "xla/base/fork_safe_mutex.h"

namespace kiln {
namespace {

constexpr size_t kGenerationBytes = size_t{8} << 20;

// Two generations: when the newer is full, whatever only the older holds is dropped.
class ObjectCache {
 public:
  std::optional<std::string> Find(const Target& target, const std::string& text) {
    const std::lock_guard lock(mutex_);
    for (const Generation* generation : {&newer_, &older_}) {
      const auto found = generation->find(text);
      if (found == generation->end() || found->second.target != target) continue;
      std::string object = found->second.object;
      if (generation == &older_) Add(target, text, object);
      return object;
    }
    return std::nullopt;
  }

  void Keep(const Target& target, const std::string& text, const std::string& object) {
    const std::lock_guard lock(mutex_);
    Add(target, text, object);
  }

 private:
  struct Entry {
    Target target;
    std::string object;
  };
  using Generation = absl::flat_hash_map<std::string, Entry>;

  void Add(const Target& target, const std::string& text, const std::string& object) {
    if (newer_bytes_ > kGenerationBytes) {
      older_ = std::exchange(newer_, {});
      newer_bytes_ = 0;
    }
    newer_[text] = {target, object};
    newer_bytes_ += text.size() + object.size() + target.features.size() * sizeof(std::string);
  }

  ForkSafeMutex mutex_;
  Generation newer_, older_;
  size_t newer_bytes_ = 0;
};

ObjectCache& Cache() {
  static absl::NoDestructor<ObjectCache> cache;
  return *cache;
}

}  // namespace

std::optional<std::string> FindObject(const Target& target, const std::string& text) {
  return Cache().Find(target, text);
}

void KeepObject(const Target& target, const std::string& text, const std::string& object) {
  Cache().Keep(target, text, object);
}

}  // namespace kiln
