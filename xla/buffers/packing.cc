#include "xla/buffers/packing.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "xla/base/arithmetic.h"

namespace kiln {
namespace {

// Best fit, growing at the end.
class Heap {
 public:
  int64_t size() const { return size_; }

  int64_t Allocate(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [gap, offset] = *fit;
      Remove(offset, gap);
      if (gap > bytes) Add(offset + bytes, gap - bytes);
      return offset;
    }
    const int64_t offset = AbsorbGapBefore(size_);
    size_ = offset + bytes;
    return offset;
  }

  void Free(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (const auto next = by_offset_.find(end); next != by_offset_.end()) {
      const int64_t gap = next->second;
      Remove(end, gap);
      end += gap;
    }
    const int64_t start = AbsorbGapBefore(offset);
    Add(start, end - start);
  }

 private:
  void Add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  void Remove(int64_t offset, int64_t bytes) {
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  int64_t AbsorbGapBefore(int64_t end) {
    const auto next = by_offset_.lower_bound(end);
    if (next == by_offset_.begin()) return end;
    const auto [offset, bytes] = *std::prev(next);
    if (offset + bytes != end) return end;
    Remove(offset, bytes);
    return offset;
  }

  absl::btree_map<int64_t, int64_t> by_offset_;
  absl::btree_set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_ = 0;
};

// For each moment in turn, the arrays that are in use then.
class Timeline {
 public:
  Timeline(const Program& program, Array::Place place) : program_(program), place_(place) {}

  void NextMoment() { moments_.emplace_back(); }

  void Use(ArrayId array) {
    if (program_.arrays[array].place != place_) return;
    moments_.back().push_back(array);
    last_use_[array] = moments_.size() - 1;
  }

  Packing Pack(int64_t alignment, bool reuse = true) {
    Packing packing;
    Heap heap;
    const auto padded_size = [&](ArrayId array) {
      const int64_t bytes = RoundUp(std::max<int64_t>(program_.arrays[array].bytes(), 1), alignment);
      // Arrays that are whole pages apart, and are read side by side, would compete for the same cache sets.
      return bytes % 4096 == 0 ? bytes + 5 * alignment : bytes;
    };
    for (size_t moment = 0; moment < moments_.size(); ++moment) {
      SortAndDeduplicate(moments_[moment]);
      for (const ArrayId array : moments_[moment]) {
        if (!packing.offsets.contains(array)) packing.offsets[array] = heap.Allocate(padded_size(array));
      }
      for (const ArrayId array : moments_[moment]) {
        if (reuse && last_use_[array] == moment) heap.Free(packing.offsets[array], padded_size(array));
      }
    }
    packing.size = heap.size();
    return packing;
  }

 private:
  const Program& program_;
  Array::Place place_;
  std::vector<std::vector<ArrayId>> moments_;
  absl::flat_hash_map<ArrayId, size_t> last_use_;
};

void Record(const Block& block, Timeline& timeline) {
  for (const Step& step : block) {
    const auto use_arrays = [&] {
      if (!step.overlaps_previous) timeline.NextMoment();
      for (const ArrayId array : step.reads) timeline.Use(array);
      for (const ArrayId array : step.writes) timeline.Use(array);
      if (step.selector >= 0) timeline.Use(step.selector);
      // The memory of a temporary that a loop swaps may hold a carry at any time.
      if (step.kind == Step::Kind::kWhile) {
        for (const ArrayId array : SwappedArrays(step)) timeline.Use(array);
      }
    };
    use_arrays();
    if (step.blocks.empty() || step.overlaps_previous) continue;  // A function lists all that it uses.
    for (const Block& inner : step.blocks) Record(inner, timeline);
    use_arrays();
  }
}

}  // namespace

Packing PackTemporaries(const Program& program, int64_t alignment, bool reuse) {
  Timeline timeline(program, Array::Place::kTemporary);
  Record(program.steps, timeline);
  return timeline.Pack(alignment, reuse);
}

Packing PackPrivateArrays(const Program& program, const Step& kernel, int64_t alignment) {
  Timeline timeline(program, Array::Place::kPrivate);
  for (const Stage& stage : kernel.stages) {
    timeline.NextMoment();
    for (const Access& access : AccessesOf(stage)) timeline.Use(access.array);
  }
  return timeline.Pack(alignment);
}

}  // namespace kiln
