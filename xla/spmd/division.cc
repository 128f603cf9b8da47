#include "xla/spmd/division.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/spmd/axes.h"
#include "xla/spmd/reshard_plan.h"
#include "xla/spmd/rules.h"

namespace kiln::spmd {
namespace {

using enum Factor::Kind;

constexpr size_t kMostLeaders = 4;  // Keeps the search linear in the number of operands.
// How much work takes as long as receiving one byte.
constexpr double kProductsPerByte = 64;
constexpr double kLocalBytesPerByte = 8;
constexpr double kHaloShare = 0.25;  // Of a part, as a guess.

class Chooser {
 public:
  Chooser(const Instruction& instruction, absl::Span<const Sharding* const> given)
      : instruction_(instruction),
        given_(given),
        rule_(RuleOf(instruction)),
        operand_count_(instruction.operands.size()) {}

  // Each candidate lets some arrays claim axes for their factors, in some order.
  Division Run() && {
    Dimensions operands, results;
    for (size_t array = 0; array < given_.size(); ++array) {
      if (shape(array).element_count() == 0) return DivisionBy(FactorAxes(rule_.factors.size()), {});
      if (given_[array] != nullptr && IsDivided(*given_[array])) {
        (array < operand_count_ ? operands : results).push_back(static_cast<int64_t>(array));
      }
    }
    std::ranges::stable_sort(operands, std::greater(),
                             [&](int64_t array) { return shape(array).byte_size(); });
    const Dimensions all = Joined(results, operands);
    if (Try(all)) return std::move(best_);
    for (size_t i = 1; i < std::min(all.size(), kMostLeaders); ++i) Try(Joined({all[i]}, all));
    Try(results);
    Try(operands);
    Try(all, /*moves_axes=*/true);
    return std::move(best_);
  }

 private:
  const Shape& shape(size_t array) const {
    return array < operand_count_ ? instruction_.operands[array].shape()
                                  : instruction_.shapes[array - operand_count_];
  }

  // Returns whether the candidate needs no change to any array.
  bool Try(DimensionSpan order, bool moves_axes = false) {
    FactorAxes axes(rule_.factors.size());
    MeshAxes used;
    const auto claim = [&](size_t factor, const MeshAxes& offered) {
      const MeshAxes gained = IndependentPrefix(offered, used);
      axes[factor] = Concatenated(axes[factor], gained);
      used = Concatenated(used, gained);
    };
    for (const int64_t array : order) {
      const FactorAxes offered = rule_.Project(array, *given_[array]);
      for (size_t factor = 0; factor < axes.size(); ++factor) {
        if (rule_.factors[factor].kind != kWhole && IsPrefix(axes[factor], offered[factor])) {
          claim(factor, WithoutPrefix(offered[factor], axes[factor]));
        }
      }
    }
    // Axes that found no factor can divide a parallel one meanwhile, which takes an all-to-all each way.
    for (const int64_t array : moves_axes ? order : DimensionSpan()) {
      for (const Sharding::Dimension& dimension : given_[array]->dimensions) {
        for (size_t factor = 0; factor < axes.size(); ++factor) {
          const Factor& target = rule_.factors[factor];
          if (target.kind == kParallel &&
              target.size >= PartCount(axes[factor]) * PartCount(dimension.axes)) {
            claim(factor, dimension.axes);
          }
        }
      }
    }
    MakeExpressible(axes);
    Division division =
        DivisionBy(axes, order.empty() ? std::vector<int64_t>() : given_[order.front()]->devices);
    bool fits = true;
    // A product whose operands agree on a divided sum is computed where they are, whatever the sizes, so that
    // the user can tell from the shardings what is sent.
    bool is_expected = instruction_.opcode == Opcode::kDot || instruction_.opcode == Opcode::kConvolution;
    for (const Sharding* operand : given_.first(operand_count_)) {
      is_expected &= operand != nullptr && !AreIndependent(operand->UsedAxes(), division.reduced);
    }
    double cost = Work(axes, division);
    for (size_t array = 0; array < given_.size(); ++array) {
      if (given_[array] == nullptr || HoldTheSame(*given_[array], division.shardings[array])) continue;
      fits = false;
      const Sharding *from = given_[array], *to = &division.shardings[array];
      if (array >= operand_count_) std::swap(from, to);
      const double resharding = PlanReshard(shape(array), *from, *to).cost;
      is_expected &= array >= operand_count_ || resharding == 0;
      cost += resharding;
    }
    if (const std::pair rank(!is_expected, cost); rank < best_rank_) {
      best_rank_ = rank;
      best_ = std::move(division);
    }
    return fits;
  }

  // Drops the axes that a dimension of several factors cannot have.
  void MakeExpressible(FactorAxes& axes) const {
    for (size_t factor = 0; factor < axes.size(); ++factor) {
      if (rule_.factors[factor].must_divide) {
        axes[factor] = DividingPrefix(axes[factor], rule_.factors[factor].size);
      }
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (const ArrayFactors& array : rule_.arrays) {
        for (const Factors& dimension : array) {
          for (size_t i = 1; i < dimension.size(); ++i) {
            if (PartCount(axes[dimension[i - 1]]) == rule_.factors[dimension[i - 1]].size) continue;
            for (; i < dimension.size(); ++i) changed |= !std::exchange(axes[dimension[i]], {}).empty();
          }
        }
      }
    }
  }

  Division DivisionBy(const FactorAxes& axes, const std::vector<int64_t>& devices) const {
    Division division;
    for (size_t factor = 0; factor < axes.size(); ++factor) {
      if (rule_.factors[factor].kind == kReduced) {
        division.reduced = Concatenated(division.reduced, axes[factor]);
      }
    }
    for (const ArrayFactors& array : rule_.arrays) {
      const bool is_result = division.shardings.size() >= operand_count_;
      Sharding& sharding = division.shardings.emplace_back(
          Sharding{.unreduced = is_result ? division.reduced : MeshAxes(), .devices = devices});
      for (const Factors& dimension : array) sharding.dimensions.push_back({rule_.Compose(dimension, axes)});
    }
    KeepUnreduced(division);
    return division;
  }

  // A linear operation works on each term of an unreduced operand, and leaves its result unreduced.
  void KeepUnreduced(Division& division) const {
    const std::optional<size_t> source = FindUnreducedOperand(instruction_, given_);
    if (!source) return;
    const MeshAxes& terms = given_[*source]->unreduced;
    Sharding& result = division.shardings.back();
    if (!AreIndependent(terms, result.UsedAxes())) return;
    const Linearity linearity = LinearityOf(instruction_);
    for (size_t array = 0; array < linearity.operand_count; ++array) {
      if (!linearity.is_product || array == source) division.shardings[array].unreduced = terms;
    }
    result.unreduced = Concatenated(result.unreduced, terms);
  }

  double Work(const FactorAxes& axes, const Division& division) const {
    double bytes = 0, products = 1, halos = 0;
    for (size_t array = 0; array < given_.size(); ++array) {
      bytes += static_cast<double>(division.shardings[array].ShardShape(shape(array)).byte_size());
    }
    for (size_t factor = 0; factor < axes.size(); ++factor) {
      products *= static_cast<double>(CeilDivide(rule_.factors[factor].size, PartCount(axes[factor])));
      if (rule_.factors[factor].kind == kMoved && !axes[factor].empty()) {
        halos += kCollectiveLatency + kHaloShare * bytes;
      }
    }
    return bytes / kLocalBytesPerByte + products / kProductsPerByte + halos;
  }

  const Instruction& instruction_;
  const absl::Span<const Sharding* const> given_;
  const FactorRule rule_;
  const size_t operand_count_;
  Division best_;
  std::pair<bool, double> best_rank_{true, std::numeric_limits<double>::infinity()};
};

}  // namespace

std::optional<size_t> FindUnreducedOperand(const Instruction& instruction,
                                           absl::Span<const Sharding* const> shardings) {
  for (size_t i = 0, count = LinearityOf(instruction).operand_count; i < count; ++i) {
    if (shardings[i] != nullptr && !shardings[i]->unreduced.empty()) return i;
  }
  return std::nullopt;
}

Division Divide(const Instruction& instruction, absl::Span<const Sharding* const> shardings) {
  return Chooser(instruction, shardings).Run();
}

}  // namespace kiln::spmd
