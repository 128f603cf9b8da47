#include "xla/runtime/collectives/sharing.h"

#include <algorithm>

#include "xla/runtime/collectives/operation.h"

namespace kiln::collectives {
namespace {

// Work is counted in operations and bytes. Less than this is done before another thread could help.
constexpr double kLeastSharedWork = 64 << 10;
constexpr int64_t kUsualTripCount = 100;
constexpr double kLeastGain = 1.25;

// The time that one device's thunks take in either way.
struct Estimate {
  void Add(const proto::Thunk& thunk, double repeats) {
    if (thunk.has_swap()) return;
    if (thunk.has_loop()) {
      const int64_t trips = thunk.loop().trip_count() > 0 ? thunk.loop().trip_count() : kUsualTripCount;
      for (const proto::Thunk& inner : thunk.loop().body()) Add(inner, repeats * static_cast<double>(trips));
      return;
    }
    // A library call has no estimate, and is taken to be long.
    const bool is_known =
        thunk.has_kernel() || thunk.has_copy() || thunk.has_device_number() || thunk.has_launch();
    double work = is_known ? static_cast<double>(thunk.flops()) : kLeastSharedWork;
    for (const auto* buffers : {&thunk.inputs(), &thunk.outputs()}) {
      for (const int32_t buffer : *buffers) work += static_cast<double>(program.buffers(buffer).size());
    }
    const double tasks =
        static_cast<double>(std::max<int64_t>({thunk.kernel().tasks(), thunk.onednn().tasks(), 1}));
    in_turn += repeats * work / std::min(tasks, threads);
    side_by_side += repeats * work / std::min(tasks * DeviceCount(program), threads);
  }

  const proto::Program& program;
  const double threads;
  double in_turn = 0, side_by_side = 0;
};

}  // namespace

bool GainsFromRunningSideBySide(absl::Span<const proto::Thunk* const> thunks, const proto::Program& program,
                                int threads) {
  Estimate estimate{program, static_cast<double>(threads)};
  for (const proto::Thunk* thunk : thunks) estimate.Add(*thunk, 1);
  return estimate.in_turn >= std::max(kLeastSharedWork, kLeastGain * estimate.side_by_side);
}

}  // namespace kiln::collectives
