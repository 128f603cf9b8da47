#include "xla/fusion/clusters.h"

#include <algorithm>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "xla/fusion/loop_carries.h"
#include "xla/fusion/reductions.h"
#include "xla/kernel/node.h"

namespace kiln {
namespace {

// Arrays this small have their loops unrolled, which resolves any test on an index.
constexpr int64_t kTinyElements = 16;
// In instructions. LLVM's time grows faster than the length of a loop.
constexpr int kMaxClusterSize = 1000;
// Walks over an expression recurse. This also leaves room for the terms of a long sum, which come up last.
constexpr int kMaxDepth = 200;
constexpr size_t kMaxTrackedUses = 16;
// Of one instruction, at different indices. Each level of a tree of sums would otherwise double the code.
constexpr double kMaxCopies = 32, kMaxCheapCopies = 256;

// Gives each element of its operand a new place, at no cost.
bool IsView(Opcode opcode) {
  return opcode == Opcode::kBroadcast || opcode == Opcode::kReshape || opcode == Opcode::kTranspose ||
         opcode == Opcode::kReverse || opcode == Opcode::kSlice || opcode == Opcode::kDynamicSlice;
}

bool IsBf16Arithmetic(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kAdd:
    case Opcode::kSubtract:
    case Opcode::kMultiply:
    case Opcode::kDivide:
    case Opcode::kNegate:
    case Opcode::kExp:
    case Opcode::kLog:
    case Opcode::kLogistic:
    case Opcode::kTanh:
    case Opcode::kErf:
    case Opcode::kSqrt:
    case Opcode::kRsqrt: return instruction.shape().type == ElementType::kBF16;
    default: return false;
  }
}

bool MovesMinorDimension(const Instruction& transpose) {
  const Dimensions& sizes = transpose.operands[0].dimensions();
  int64_t minor = -1, last = -1;
  for (const int64_t dimension : transpose.get<Axes>().values) {
    if (sizes[dimension] > 1) minor = std::max(minor, last = dimension);
  }
  return minor != last;
}

double SizeRatio(const Shape& a, const Shape& b) {
  return static_cast<double>(a.element_count()) /
         static_cast<double>(std::max<int64_t>(b.element_count(), 1));
}

constexpr size_t kOtherPath = ~size_t{0};

// One way in which a loop nest reads a value.
struct Use {
  int site;                // The position of the instruction that the nest belongs to.
  size_t path;             // Identifies the index map. Zero if it reads each element where it stores its own.
  double evaluations = 1;  // Per element of the value, not counting broadcasts.
  bool repeated = false;   // Under a broadcast, or otherwise much dearer than a pass of its own.
  bool transposed = false;  // Every load would have to be transposed. A second transpose mostly undoes that.
  bool needs_memory = false;  // The inner loop of a product reads it, through views at most.
  double copies = 1;          // How many times the value's expression is written out.
  int depth = 0;              // Of the value below the nest's results, in operations.

  // Makes this stand for `other` too, except in what adds up.
  void Cover(const Use& other) {
    repeated |= other.repeated;
    needs_memory |= other.needs_memory;
    depth = std::max(depth, other.depth);
  }
};

struct Facts {
  int users = 0;
  const Instruction* user = nullptr;
  // What one element takes if its operands are fused as far as seems likely.
  double cost = 0;
  double loads = 0;
  bool can_fuse = false;

  bool needs_array = false;
  absl::InlinedVector<Use, 2> uses;
  int cluster_size = 0;  // Of the nest at this site.

  // Recomputing it reads no more memory than loading it would, and takes few instructions.
  bool is_cheap() const { return can_fuse && loads <= 1.25 && cost <= (loads < 0.25 ? 12 : 6); }
};

class Planner {
 public:
  Planner(const Computation& computation, bool fuse)
      : computation_(computation), fuse_(fuse), facts_(computation.instructions.size()) {}

  Clusters Run() {
    const int count = static_cast<int>(facts_.size());
    positions_.reserve(count);
    for (int position = 0; position < count; ++position) {
      positions_[&At(position)] = position;
      for (const Value operand : At(position).operands) {
        Facts& facts = FactsOf(operand);
        if (std::exchange(facts.user, &At(position)) != &At(position)) ++facts.users;
      }
    }
    for (const Value result : computation_.results) {
      ++FactsOf(result).users;
      NeedArray(result, count);
    }
    for (int position = 0; position < count; ++position) Estimate(At(position), facts_[position]);
    for (int position = count - 1; position >= 0; --position) Decide(position);
    for (auto& [site, members] : clusters_.stored_at) std::ranges::reverse(members);
    return std::move(clusters_);
  }

 private:
  Instruction& At(int position) const { return *computation_.instructions[position]; }
  Facts& FactsOf(Value value) { return facts_[positions_.at(value.instruction)]; }

  void Estimate(const Instruction& instruction, Facts& facts) {
    const Opcode opcode = instruction.opcode;
    const bool unrolled = IsUnrolledReduction(instruction);
    const bool pieces = opcode == Opcode::kConcatenate || opcode == Opcode::kPad;
    facts.can_fuse = (IsElementwise(opcode) && !ReinterpretsMemory(instruction)) || IsView(opcode) ||
                     pieces || unrolled || opcode == Opcode::kIota || opcode == Opcode::kGather ||
                     (opcode == Opcode::kConstant && instruction.shape().element_count() == 1);
    facts.can_fuse &= fuse_ || IsView(opcode) || instruction.operands.empty();
    if (!facts.can_fuse) return;
    const double terms = unrolled ? static_cast<double>(Product(CombinedExtents(instruction))) : 1;
    if (IsElementwise(opcode)) facts.cost = ElementwiseCost(opcode, instruction.operands.back().type());
    if (pieces || unrolled) facts.cost = terms * static_cast<double>(instruction.operands.size());
    if (opcode == Opcode::kGather) facts.cost = 8;

    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const Value operand = instruction.operands[i];
      if (i > 0 && operand == instruction.operands[i - 1]) continue;
      const Facts& source = FactsOf(operand);
      const double share = std::min(terms, SizeRatio(operand.shape(), instruction.shape()));
      const bool fused = source.can_fuse &&
                         (IsView(operand->opcode) ||
                          (share < 1 && !pieces ? source.cost <= 2 : source.users == 1 || source.is_cheap()));
      facts.cost += fused ? terms * source.cost : 0;
      facts.loads += share * (fused ? source.loads : 1);
    }
    if (opcode == Opcode::kConcatenate && IsWrittenInPieces(instruction)) {
      // Fused, it would compute every operand for every element.
      facts.can_fuse = instruction.operands.size() <= 4 && facts.cost <= 8;
    }
    if (facts.users == 1 && facts.user && IsBf16Arithmetic(instruction) && IsBf16Arithmetic(*facts.user)) {
      clusters_.unrounded.insert(&instruction);
    }
  }

  void AddUse(Value value, const Use& use) {
    Facts& facts = FactsOf(value);
    for (Use& known : facts.uses) {
      if (known.site != use.site || known.path != use.path) continue;
      if (use.path == kOtherPath) known.copies += use.copies;
      return known.Cover(use);
    }
    if (facts.uses.size() < kMaxTrackedUses) return facts.uses.push_back(use);
    // The last entry stands for all the rest.
    Use& rest = facts.uses.back();
    rest.Cover(use);
    rest.site = std::min(rest.site, use.site);
    rest.path = kOtherPath;
    rest.evaluations += use.evaluations;
    rest.copies += use.copies;
    rest.transposed |= use.transposed;
  }

  void NeedArray(Value value, int site) {
    FactsOf(value).needs_array = true;
    AddUse(value, {site, kOtherPath});
  }

  // The value is about to be overwritten. One that takes no loads is filled in afresh for each such use.
  void NeedOwnArray(Value value, int site) {
    const Facts& facts = FactsOf(value);
    if (facts.is_cheap() && facts.loads == 0) return AddUse(value, {site, kOtherPath});
    NeedArray(value, site);
  }

  bool ShouldFuse(const Instruction& instruction, const Facts& facts) const {
    if (!facts.can_fuse || facts.needs_array) return false;
    if (instruction.operands.empty()) return true;
    double evaluations = 0, copies = 0;
    bool repeated = false, needs_memory = false;
    int cluster_size = 0, depth = 0;
    for (const Use& use : facts.uses) {
      evaluations += use.evaluations;
      copies += use.copies;
      repeated |= use.repeated || (use.transposed && facts.loads > 1.25);
      needs_memory |= use.needs_memory;
      cluster_size = std::max(cluster_size, facts_[use.site].cluster_size);
      depth = std::max(depth, use.depth);
    }
    if (IsView(instruction.opcode)) return cluster_size < 2 * kMaxClusterSize && depth < 2 * kMaxDepth;
    if (needs_memory || cluster_size >= kMaxClusterSize || depth >= kMaxDepth) return false;
    const ElementType type = instruction.shape().type;
    // Arithmetic on positions alone mostly folds into the indices of whatever reads it.
    const bool is_positional = facts.loads == 0 && (IsInteger(type) || type == ElementType::kPred);
    if (copies > (facts.is_cheap() ? kMaxCheapCopies : kMaxCopies) && !(is_positional && facts.is_cheap()))
      return false;
    if (repeated) return facts.is_cheap() && (facts.cost <= 2 || is_positional);
    if (evaluations <= 1.01 && (facts.uses.size() == 1 || facts.cost <= 30)) return true;
    return facts.is_cheap() && facts.cost * evaluations <= 20;
  }

  // The nest that could store the value beside its own: the first to read it, if only element for element.
  const Use* FindHost(const Facts& facts) const {
    const Use& first = *std::ranges::min_element(facts.uses, {}, &Use::site);
    const bool aligned = std::ranges::all_of(
        facts.uses, [&](const Use& use) { return use.site != first.site || use.path == 0; });
    const bool fits = aligned && facts_[first.site].cluster_size < kMaxClusterSize && first.depth < kMaxDepth;
    return fits ? &first : nullptr;
  }

  void Decide(int position) {
    Instruction& instruction = At(position);
    Facts& facts = facts_[position];
    if (facts.uses.empty() && !instruction.HasSideEffect()) return;
    if (instruction.opcode == Opcode::kParameter || instruction.opcode == Opcode::kConstant) return;
    if (instruction.opcode == Opcode::kReshape && facts.needs_array) {
      // The operand's array serves as it is.
      FactsOf(instruction.operands[0]).needs_array = true;
      for (const Use& use : facts.uses) AddUse(instruction.operands[0], use);
      return;
    }
    if (ShouldFuse(instruction, facts)) {
      for (const Use& use : facts.uses) ReadOperands(instruction, use);
      return;
    }
    const Use* const host = facts.can_fuse ? FindHost(facts) : nullptr;
    const Use own{.site = host ? host->site : position, .path = 0, .depth = host ? host->depth : 0};
    clusters_.stored_at[&At(own.site)].push_back(&instruction);
    ReadOperands(instruction, own);
  }

  // Records how computing `instruction` for `use` reads its operands.
  void ReadOperands(const Instruction& instruction, const Use& use) {
    const Opcode opcode = instruction.opcode;
    const std::vector<Carry> carries =
        opcode == Opcode::kWhile ? ClassifyCarries(instruction) : std::vector<Carry>();
    const bool unrolled = IsUnrolledReduction(instruction);
    const bool has_combiner = unrolled && !instruction.regions.empty();
    const int length =
        has_combiner ? std::max(1, static_cast<int>(OperationCount(*instruction.regions[0]))) : 1;
    if (opcode != Opcode::kBroadcast && !instruction.operands.empty()) {
      facts_[use.site].cluster_size +=
          std::max(length, IsElementwise(opcode) ? ElementwiseCost(opcode, instruction.shape().type) : 0);
    }
    if (instruction.shapes.empty()) {  // Kept only for its side effect.
      for (const Value operand : instruction.operands) NeedArray(operand, use.site);
      return;
    }
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const Value operand = instruction.operands[i];
      Use inner = use;
      inner.depth += length;
      inner.needs_memory &= IsView(opcode) && i == 0;
      if (!IsElementwise(opcode) && opcode != Opcode::kReshape) {
        inner.path = absl::HashOf(use.path, &instruction, i) | 1;
      }
      if (unrolled) {  // Equal indices share their expression, so a tiny array has few.
        const double copies = use.copies * static_cast<double>(Product(CombinedExtents(instruction)));
        inner.copies = std::min(copies, static_cast<double>(operand.shape().element_count()));
      }
      const double ratio = SizeRatio(instruction.shape(), operand.shape());
      const bool tiny = instruction.shape().element_count() <= kTinyElements;
      switch (opcode) {
        case Opcode::kBroadcast:
          inner.repeated |= ratio > 1 && instruction.shape().element_count() > 4;
          break;
        case Opcode::kTranspose:
          inner.transposed ^= operand.shape().element_count() >= 1024 && MovesMinorDimension(instruction);
          break;
        case Opcode::kSlice:
        case Opcode::kDynamicSlice: inner.evaluations *= i == 0 ? ratio : 1; break;
        case Opcode::kConcatenate:
          inner.evaluations *= tiny || &At(use.site) == &instruction ? 1 : ratio;
          break;
        case Opcode::kGather: inner.repeated |= ratio > (i == 0 ? 0.5 : 1); break;
        case Opcode::kReduceWindow:
        case Opcode::kDot:
        case Opcode::kConvolution: {
          const double reads = ratio * static_cast<double>(Product(CombinedExtents(instruction)));
          // The few rows of a skinny product share each element of the other operand in registers.
          const bool shared = opcode == Opcode::kDot && reads <= 8 && operand.shape().element_count() >= 4096;
          const bool reused = opcode == Opcode::kDot && reads > 1 && !shared;
          inner.repeated |= reused;
          inner.needs_memory = IsTiledProduct(instruction) || (reused && !unrolled);
          inner.evaluations *= opcode == Opcode::kDot ? 1 : reads;
          break;
        }
        case Opcode::kDynamicUpdateSlice:
        case Opcode::kScatter: {
          const size_t targets = instruction.shapes.size();
          if (i < targets) {
            NeedOwnArray(operand, use.site);
            continue;
          }
          // Indices are read one at a time, and so are updates that are not rows.
          if (opcode == Opcode::kScatter) {
            inner.repeated =
                i == targets ||
                Product(Pick(operand.dimensions(), instruction.get<Indexing>().window_dimensions)) == 1;
          }
          break;
        }
        case Opcode::kWhile:
          if (carries[i] == Carry::kRead) NeedArray(operand, use.site);
          if (carries[i] == Carry::kUpdated) NeedOwnArray(operand, use.site);
          continue;
        case Opcode::kReshape:
        case Opcode::kReverse:
        case Opcode::kPad:
        case Opcode::kReduce:
        case Opcode::kScan: break;
        default:
          if (IsElementwise(opcode) && !ReinterpretsMemory(instruction)) break;
          NeedArray(operand, use.site);
          continue;
      }
      AddUse(operand, inner);
    }
  }

  const Computation& computation_;
  const bool fuse_;
  std::vector<Facts> facts_;
  absl::flat_hash_map<const Instruction*, int> positions_;
  Clusters clusters_;
};

}  // namespace

Clusters FindClusters(const Computation& computation, bool fuse) { return Planner(computation, fuse).Run(); }

bool ReinterpretsMemory(const Instruction& instruction) {
  return instruction.opcode == Opcode::kBitcastConvert &&
         instruction.shape().rank() != instruction.operands[0].shape().rank();
}

bool IsWrittenInPieces(const Instruction& instruction) {
  if (instruction.opcode == Opcode::kConcatenate) return instruction.shape().element_count() > kTinyElements;
  if (instruction.opcode != Opcode::kPad || instruction.shape().element_count() < 4096) return false;
  const auto& padding = instruction.get<Padding>();
  return std::ranges::min(Joined(padding.low, padding.high)) >= 0;
}

}  // namespace kiln
