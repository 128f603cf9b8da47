#include "xla/backends/cpu/array_layouts.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "xla/backends/cpu/vectorization.h"

namespace kiln::cpu {
namespace {

constexpr int64_t kLongestShortDimension = 12;

struct LastDimensions {
  int64_t second_minor, minor;
};

std::optional<LastDimensions> FindShortMinor(const Stage& writer, const Index& position) {
  const auto extent_at = [&](int64_t stride) -> int64_t {
    for (int loop = 0; loop < writer.loop_count(); ++loop) {
      if (position.Stride(loop) == stride) return writer.loops[loop].extent;
    }
    return 0;
  };
  const int64_t minor = extent_at(1);
  if (minor == 0 || minor > kLongestShortDimension || extent_at(minor) < 16) return std::nullopt;
  return LastDimensions{extent_at(minor), minor};
}

double Cycles(const Stage& stage, const Target& target) {
  const StageRate rate = ChooseVectorization(stage, target, [](ArrayId) { return false; }).rate;
  return rate.cycles_per_iteration * static_cast<double>(stage.Iterations());
}

void TryExchange(Program& program, const Target& target, ArrayId array, const std::vector<Step*>& users) {
  const Stage& writer = users[0]->stages[0];
  const auto store = std::ranges::find(writer.stores, array, &Store::array);
  const std::optional<LastDimensions> last =
      store == writer.stores.end() ? std::nullopt : FindShortMinor(writer, store->position);
  if (!last || program.arrays[array].size % (last->second_minor * last->minor) != 0) return;
  const int64_t planes = program.arrays[array].size / last->second_minor / last->minor;

  std::vector<Stage> stages;
  double before = 0, after = 0;
  for (const Step* user : users) {
    Stage& stage = stages.emplace_back(user->stages[0]);
    before += Cycles(stage, target);
    Redirect(stage, program.graph, [&](ArrayId& accessed, Index& position) {
      if (accessed != array) return;
      const Indices at = program.graph.Delinearize(position, {planes, last->second_minor, last->minor});
      position = (at[0] * last->minor + at[2]) * last->second_minor + at[1];
    });
    after += Cycles(stage, target);
  }
  for (size_t i = 0; i < users.size() && after < 0.9 * before; ++i) {
    users[i]->stages[0] = std::move(stages[i]);
  }
}

}  // namespace

void ChooseArrayLayouts(Program& program, const Target& target) {
  const std::vector<int> mentions = CountMentions(program);
  ForEachBlock(program.steps, [&](Block& block) {
    absl::btree_map<ArrayId, std::vector<Step*>> users;
    for (Step& step : block) {
      if (step.kind != Step::Kind::kKernel) continue;
      for (const ArrayId array : ArraysOf(step)) users[array].push_back(&step);
    }
    for (const auto& [array, steps] : users) {
      const Array& description = program.arrays[array];
      const bool is_free =
          description.place == Array::Place::kTemporary && std::ssize(steps) == mentions[array];
      if (is_free && description.size >= 1024) TryExchange(program, target, array, steps);
    }
  });
}

}  // namespace kiln::cpu
