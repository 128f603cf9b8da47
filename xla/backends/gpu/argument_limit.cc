#include "xla/backends/gpu/argument_limit.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "xla/backends/gpu/architecture.h"
#include "xla/base/arithmetic.h"

namespace kiln::gpu {
namespace {

// The rest is room for one bundle of each element type.
constexpr int64_t kArraysKeptApart = kMaxKernelArrays - 64;

// The arrays of one kernel that move into bundles.
class Bundles {
 public:
  Bundles(Program& program, const std::vector<ArrayId>& arrays) : program_(program) {
    absl::flat_hash_map<ElementType, ArrayId> by_type;
    for (const ArrayId id : arrays) {
      const Array array = program.arrays[id];
      if (!by_type.contains(array.type)) by_type[array.type] = program.AddArray({array.type, 0});
      int64_t& end = program.arrays[by_type[array.type]].size;
      places_[id] = {by_type[array.type], end};
      end += RoundUp(array.size, kWidestAccessBytes / ByteWidth(array.type));
    }
  }

  // Appends `kernel`, between the steps that fill the bundles and those that empty them.
  void Apply(Step kernel, Block& steps) {
    AppendCopies(ArraysOf(kernel), /*into_bundles=*/true,
                 steps);  // A kernel may write only part of an array.
    const std::vector<ArrayId> written = kernel.writes;
    const auto move = [&](ArrayId& array, Index& position) {
      if (const auto place = places_.find(array); place != places_.end()) {
        array = place->second.bundle;
        position += place->second.offset;
      }
    };
    for (Stage& stage : kernel.stages) Redirect(stage, program_.graph, move);
    for (std::vector<ArrayId>* arrays : {&kernel.reads, &kernel.writes}) {
      for (ArrayId& array : *arrays) array = places_.contains(array) ? places_[array].bundle : array;
      SortAndDeduplicate(*arrays);
    }
    steps.push_back(std::move(kernel));
    AppendCopies(written, /*into_bundles=*/false, steps);
  }

 private:
  struct Place {
    ArrayId bundle;
    int64_t offset;
  };

  // Arrays of one size share a launch.
  void AppendCopies(const std::vector<ArrayId>& arrays, bool into_bundles, Block& steps) {
    absl::btree_map<int64_t, std::vector<ArrayId>> by_size;
    for (const ArrayId id : arrays) {
      if (places_.contains(id) && program_.arrays[id].size > 0)
        by_size[program_.arrays[id].size].push_back(id);
    }
    NodeGraph& graph = program_.graph;
    for (const auto& [size, alike] : by_size) {
      for (int64_t first = 0; first < std::ssize(alike); first += kArraysKeptApart) {
        Stage stage;
        const Index element = stage.AddLoop(graph, size);
        for (const ArrayId id : absl::MakeConstSpan(alike).subspan(first, kArraysKeptApart)) {
          const ElementType type = program_.arrays[id].type;
          const auto [bundle, offset] = places_[id];
          stage.stores.push_back(into_bundles
                                     ? Store{bundle, element + offset, graph.Load(id, type, element)}
                                     : Store{id, element, graph.Load(bundle, type, element + offset)});
        }
        steps.push_back(Step::Kernel(std::move(stage)));
      }
    }
  }

  Program& program_;
  absl::flat_hash_map<ArrayId, Place> places_;
};

}  // namespace

// A function was gathered within the limit, and so were the kernels inside it.
void LimitArguments(Program& program) {
  ForEachBlock(program.steps, [&](Block& block) {
    Block limited;
    for (Step& step : block) {
      std::vector<ArrayId> arrays = ArraysOf(step);
      if (step.kind != Step::Kind::kKernel || std::ssize(arrays) <= kMaxKernelArrays) {
        limited.push_back(std::move(step));
        continue;
      }
      std::ranges::stable_sort(arrays, {}, [&](ArrayId id) { return program.arrays[id].bytes(); });
      arrays.resize(arrays.size() - kArraysKeptApart);
      Bundles(program, arrays).Apply(std::move(step), limited);
    }
    block = std::move(limited);
  });
}

}  // namespace kiln::gpu
