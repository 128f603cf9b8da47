// How to cut a group of stages into tiles, by a model of a multi-core machine with private caches.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "xla/kernel/program.h"

namespace kiln {

// How fast a target runs a stage whose data is in the nearest cache.
struct StageRate {
  double cycles_per_iteration = 1;
  int vector_loop = -1;
  int lanes = 1;
};

struct StageProfile;
struct TileAxis;

struct Machine {
  int threads;
  int64_t l1_bytes, l2_bytes;
  std::function<StageRate(const Stage&)> rate;
  // Optional. Has the last word on a kernel's tile sizes.
  std::function<void(absl::Span<const StageProfile* const>, absl::Span<const TileAxis>, Dimensions& sizes)>
      tune;
};

// What the model needs to know of a stage, worked out once.
struct StageProfile {
  // Loads at one array and the same strides count as one.
  struct Stream {
    ArrayId array;
    bool is_store;
    VariableSet variables;
    VariableSet irregular;
    absl::InlinedVector<std::pair<int64_t, int>, 4> strides;  // Absolute and ascending, each with its loop.
  };

  StageProfile(Stage& stage, const Machine& machine);

  Stage* stage;
  StageRate rate;
  std::vector<int> continuations;
  std::vector<Access> accesses;
  std::vector<Stream> streams;
};

// A dimension along which all stages of a group can be cut alike.
struct TileAxis {
  int64_t extent;
  absl::InlinedVector<int, 8> loops;  // Its loop in each stage.
};

struct Tiling {
  Dimensions sizes;  // Per axis.
  double cycles = 0;
};

// The `internal` arrays exist only tile by tile. Tiles run with the last axis fastest.
Tiling ChooseTiling(const Program& program, const Machine& machine,
                    absl::Span<const StageProfile* const> stages, absl::Span<const TileAxis> axes,
                    absl::Span<const ArrayId> internal);

}  // namespace kiln
