#include "xla/backends/custom/tuned_choices.h"

#include <algorithm>
#include <utility>

namespace kiln {
namespace {

thread_local TuningTrial* current_trial = nullptr;

}  // namespace

TuningTrial::TuningTrial(TuningTable table)
    : table_(std::move(table)), outer_(std::exchange(current_trial, this)) {}

TuningTrial::~TuningTrial() { current_trial = outer_; }

TuningChoice TunedChoices::Choose(TuningProblem problem) {
  if (!table_) {
    absl::StatusOr<TuningTable> table =
        current_trial ? current_trial->table_ : LoadTuningTable(options_.tuning_table);
    status_ = table.status();
    table_ = std::move(table).value_or(TuningTable());
  }
  problem.key.device = TuningDevice(target_);
  const TuningTable::Measurement* const best = table_->Best(problem.key);
  TuningChoice choice;
  for (const auto& [name, default_value, candidates] : problem.tunables) {
    const bool is_tuned =
        best != nullptr && best->choice.contains(name) && Contains(candidates, best->choice.at(name));
    choice[name] = is_tuned ? best->choice.at(name) : default_value;
  }
  if (current_trial && std::ranges::count(current_trial->problems_, problem.key, &TuningProblem::key) == 0) {
    current_trial->problems_.push_back(std::move(problem));
  }
  return choice;
}

}  // namespace kiln
