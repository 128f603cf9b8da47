// Both shardings are written in digits of prime size, so that any two digits are equal or independent. Then
// the cheapest step that brings them closer is taken, until they agree.
#include "xla/spmd/reshard_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/types/span.h"
#include "xla/base/arithmetic.h"
#include "xla/spmd/axes.h"

namespace kiln::spmd {
namespace {

using enum ReshardStep::Kind;
using Digits = std::vector<MeshAxis>;

bool Has(const Digits& digits, const MeshAxis& digit) { return std::ranges::count(digits, digit) > 0; }

bool AnyHas(const std::vector<Digits>& lists, const MeshAxis& digit) {
  return std::ranges::any_of(lists, [&](const Digits& digits) { return Has(digits, digit); });
}

MeshAxes Merged(absl::Span<const MeshAxis> digits) {
  MeshAxes axes;
  for (const MeshAxis& digit : digits) Append(axes, digit);
  return axes;
}

// Major to minor. Nothing if the shardings are of meshes that cannot be refined to one, such as 2x3 and 3x2.
std::optional<Digits> CommonDigits(const Sharding& a, const Sharding& b) {
  Dimensions cuts;
  for (const Sharding* sharding : {&a, &b}) {
    const auto add = [&](const MeshAxes& axes) {
      for (const MeshAxis& axis : axes) cuts.insert(cuts.end(), {axis.stride, axis.end()});
    };
    for (const Sharding::Dimension& dimension : sharding->dimensions) add(dimension.axes);
    add(sharding->unreduced);
  }
  std::ranges::sort(cuts);
  Digits digits;
  for (int64_t stride = 1; const int64_t cut : cuts) {
    if (cut % stride != 0) return std::nullopt;
    for (int64_t prime = 2; stride < cut; ++prime) {
      for (; cut / stride % prime == 0; stride *= prime) digits.insert(digits.begin(), {stride, prime});
    }
  }
  return digits;
}

class Planner {
 public:
  Planner(const Shape& whole, const Sharding& from, const Sharding& to, const Digits& digits)
      : type_(whole.type) {
    const auto split = [&](const MeshAxes& axes) {
      Digits parts;
      for (const MeshAxis& axis : axes) {
        std::ranges::copy_if(digits, std::back_inserter(parts),
                             [&](const MeshAxis& digit) { return !digit.IsIndependentOf(axis); });
      }
      return parts;
    };
    for (int64_t i = 0; i < whole.rank(); ++i) {
      held_.push_back(split(from.dimensions[i].axes));
      wanted_.push_back(split(to.dimensions[i].axes));
      sizes_.push_back(RoundUp(whole.dimensions[i], PartCount(from.dimensions[i].axes)));
      wanted_sizes_.push_back(RoundUp(whole.dimensions[i], PartCount(to.dimensions[i].axes)));
    }
    const Digits had = split(from.unreduced), kept = split(to.unreduced);
    std::ranges::copy_if(had, std::back_inserter(to_reduce_),
                         [&](const MeshAxis& digit) { return !Has(kept, digit); });
    std::ranges::copy_if(kept, std::back_inserter(to_unreduce_),
                         [&](const MeshAxis& digit) { return !Has(had, digit); });
  }

  ReshardPlan Run() && {
    while (AnyDimension(&Planner::Resize) || AnyDimension(&Planner::Slice) ||
           AnyDimension(&Planner::ReduceScatter) || AnyDimension(&Planner::Spread) ||
           AnyDimension(&Planner::AllToAll) || AllReduce() || Permute() ||
           AnyDimension(&Planner::GatherUnwanted) || AnyDimension(&Planner::GatherMisplaced)) {
    }
    if (!to_unreduce_.empty()) plan_.steps.push_back({kKeepFirst, Merged(to_unreduce_)});
    return std::move(plan_);
  }

 private:
  bool AnyDimension(bool (Planner::*step)(int64_t)) {
    return std::ranges::any_of(Sequence(std::ssize(held_)), [&](int64_t i) { return (this->*step)(i); });
  }

  // Adds a collective in which each device receives `times` the others' share of what it holds now.
  void Communicate(ReshardStep step, double times) {
    double bytes = ByteWidth(type_);
    for (size_t i = 0; i < held_.size(); ++i) {
      bytes *= static_cast<double>(sizes_[i]) / static_cast<double>(PartCount(Merged(held_[i])));
    }
    plan_.cost += kCollectiveLatency + bytes * times * (1 - 1 / static_cast<double>(PartCount(step.axes)));
    plan_.steps.push_back(std::move(step));
  }

  // How many major digits are in place. None is while the padding differs.
  size_t Settled(int64_t i) const {
    return sizes_[i] != wanted_sizes_[i] ? 0
                                         : std::ranges::mismatch(held_[i], wanted_[i]).in1 - held_[i].begin();
  }

  // The digits that the dimension is ready to get next, as far as `accepts` takes them.
  Digits Next(int64_t i, const auto& accepts) const {
    if (Settled(i) < held_[i].size()) return {};
    const auto first = wanted_[i].begin() + std::ssize(held_[i]);
    return {first, std::find_if_not(first, wanted_[i].end(), accepts)};
  }

  // The misplaced minor digits, as far as `accepts` takes them.
  Digits Last(int64_t i, const auto& accepts) const {
    return {std::find_if_not(held_[i].rbegin(), held_[i].rend() - Settled(i), accepts).base(),
            held_[i].end()};
  }

  void Gain(int64_t i, const Digits& digits) {
    held_[i].insert(held_[i].end(), digits.begin(), digits.end());
  }
  void Lose(int64_t i, const Digits& digits) { held_[i].resize(held_[i].size() - digits.size()); }

  bool Resize(int64_t i) {
    if (!held_[i].empty() || sizes_[i] == wanted_sizes_[i]) return false;
    plan_.steps.push_back({.kind = kResize, .dimension = i, .size = sizes_[i] = wanted_sizes_[i]});
    return true;
  }

  bool SliceBy(int64_t i, const Digits& digits) {
    if (digits.empty()) return false;
    plan_.steps.push_back({kSlice, Merged(digits), i});
    Gain(i, digits);
    return true;
  }

  bool Slice(int64_t i) {
    return SliceBy(
        i, Next(i, [&](const MeshAxis& digit) { return !AnyHas(held_, digit) && !Has(to_reduce_, digit); }));
  }

  bool ReduceScatter(int64_t i) {
    const Digits digits = Next(i, [&](const MeshAxis& digit) { return Has(to_reduce_, digit); });
    if (digits.empty()) return false;
    Communicate({kReduceScatter, Merged(digits), i}, 1);
    Gain(i, digits);
    std::erase_if(to_reduce_, [&](const MeshAxis& digit) { return Has(digits, digit); });
    return true;
  }

  bool Spread(int64_t i) {
    const Digits digits = Last(i, [&](const MeshAxis& digit) { return Has(to_unreduce_, digit); });
    if (digits.empty()) return false;
    plan_.steps.push_back({kSpread, Merged(digits), i});
    Lose(i, digits);
    std::erase_if(to_unreduce_, [&](const MeshAxis& digit) { return Has(digits, digit); });
    return true;
  }

  bool AllToAll(int64_t i) {
    for (int64_t joined = 0; joined < std::ssize(held_); ++joined) {
      const Digits& source = held_[joined];
      Digits digits = Next(i, [&](const MeshAxis& digit) { return Has(source, digit); });
      while (!digits.empty() && !std::equal(digits.rbegin(), digits.rend(), source.rbegin())) {
        digits.pop_back();
      }
      if (digits.empty()) continue;
      Communicate({kAllToAll, Merged(digits), i, joined}, 1);
      Lose(joined, digits);
      Gain(i, digits);
      return true;
    }
    return false;
  }

  bool AllReduce() {
    if (to_reduce_.empty()) return false;
    Communicate({kAllReduce, Merged(std::exchange(to_reduce_, {}))}, 2);
    return true;
  }

  // Serves if no part has to grow. Digits that are still free first cut the parts down to size.
  bool Permute() {
    if (held_ == wanted_ || sizes_ != wanted_sizes_) return false;
    const auto excess = [&](size_t i) {
      return std::div(PartCount(Merged(wanted_[i])), PartCount(Merged(held_[i])));
    };
    for (size_t i = 0; i < held_.size(); ++i) {
      if (excess(i).rem != 0) return false;
    }
    ReshardStep step{kPermute};
    for (const Digits& digits : wanted_) {
      step.targets = Concatenated(step.targets, Merged(digits));
      for (const MeshAxis& digit : digits) {
        for (int64_t i = 0; i < std::ssize(held_) && !AnyHas(held_, digit); ++i) {
          if (excess(i).quot % digit.size == 0) SliceBy(i, {digit});
        }
      }
    }
    for (const Digits& digits : held_) step.axes = Concatenated(step.axes, Merged(digits));
    Communicate(std::move(step), 1);
    held_ = wanted_;
    return true;
  }

  bool Gather(int64_t i, const Digits& digits) {
    if (digits.empty()) return false;
    Communicate({kAllGather, Merged(digits), i}, static_cast<double>(PartCount(Merged(digits))));
    Lose(i, digits);
    return true;
  }
  bool GatherUnwanted(int64_t i) {
    return Gather(i, Last(i, [&](const MeshAxis& digit) { return !AnyHas(wanted_, digit); }));
  }
  bool GatherMisplaced(int64_t i) {
    return Gather(i, Last(i, [](const MeshAxis&) { return true; }));
  }

  const ElementType type_;
  std::vector<Digits> held_, wanted_;  // By dimension.
  Dimensions sizes_, wanted_sizes_;    // Of the whole array, with its padding.
  Digits to_reduce_, to_unreduce_;
  ReshardPlan plan_;
};

}  // namespace

ReshardPlan PlanReshard(const Shape& whole, const Sharding& from, const Sharding& to) {
  if (HoldTheSame(from, to)) return {};
  ReshardPlan plan;
  if (const std::optional<Digits> digits = CommonDigits(from, to)) {
    plan = Planner(whole, from, to, *digits).Run();
  } else {
    const Sharding replicated = Sharding::Replicated(whole.rank());
    plan = PlanReshard(whole, from, replicated);
    std::ranges::move(PlanReshard(whole, replicated, to).steps, std::back_inserter(plan.steps));
  }
  if (from.devices != to.devices && IsDivided(from) && IsDivided(to)) {
    plan.cost += kCollectiveLatency + static_cast<double>(to.ShardShape(whole).byte_size());
  }
  return plan;
}

}  // namespace kiln::spmd
