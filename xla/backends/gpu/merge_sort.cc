#include "xla/backends/gpu/merge_sort.h"

#include <algorithm>
#include <utility>

#include "xla/backends/gpu/architecture.h"
#include "xla/base/arithmetic.h"

namespace kiln::gpu {
namespace {

using Direction = Comparison::Direction;

// The elements of a row that one block can merge by itself.
constexpr int64_t kChunk = 1024;

class MergeSort {
 public:
  MergeSort(Program& program, const Step& call, Block& steps)
      : program_(program),
        graph_(program.graph),
        call_(call),
        steps_(steps),
        top_(std::get_if<TopK>(&call.instruction->attributes)),
        key_type_(program.arrays[call.reads[0]].type),
        length_(call.instruction->operands[0].dimensions().back()),
        rows_(program.arrays[call.reads[0]].size / length_),
        position_type_(length_ <= INT32_MAX ? ElementType::kS32 : ElementType::kS64),
        runs_{call.reads[0], -1, length_, length_, 1} {}

  void Expand() {
    const int64_t kept = top_ ? top_->k : length_;
    while (runs_.length < runs_.count) Merge(PowerOfTwoAbove(kept));
    Stage stage = NewStage();
    const Index row = stage.AddLoop(graph_, rows_), place = stage.AddLoop(graph_, kept);
    const Node* const position = PositionAt(row, place, nullptr);
    for (size_t i = 0; i < call_.writes.size(); ++i) {
      const ElementType type = program_.arrays[call_.writes[i]].type;
      const Node* const value =
          i == 0 ? KeyAt(row, place, nullptr)
          : top_
              ? graph_.Convert(position, type)
              : graph_.Load(call_.reads[i], type, row * length_ + graph_.IndexOf(position, {0, length_ - 1}));
      stage.stores.push_back({call_.writes[i], row * kept + place, value});
    }
    steps_.push_back(Step::Kernel(std::move(stage)));
  }

 private:
  // Rows of `count` keys in sorted runs, of which only the last may be short.
  struct Runs {
    ArrayId keys, positions;  // The positions are -1 while no element has moved.
    int64_t stride, count, length;
  };

  Stage NewStage() const { return {.location = call_.instruction->location}; }

  const Node* KeyAt(const Index& row, const Index& place, const Node* guard) {
    return graph_.Load(runs_.keys, key_type_, row * runs_.stride + place, guard);
  }

  const Node* PositionAt(const Index& row, const Index& place, const Node* guard) {
    if (runs_.positions < 0) return graph_.IndexValue(place, position_type_);
    return graph_.Load(runs_.positions, position_type_, row * runs_.stride + place, guard);
  }

  const Node* Precedes(const Node* a, const Node* b) {
    const Comparison order{top_ && top_->largest ? Direction::kGt : Direction::kLt, IsFloat(key_type_)};
    return graph_.Elementwise(Opcode::kCompare, ElementType::kPred, {a, b}, order);
  }

  const Node* Exists(const Index& place) {
    const Node* const exists = graph_.InRange(place, runs_.count);
    return KnownTruth(exists) == true ? nullptr : exists;
  }

  // How many elements of the other run of its pair come before the key at `place`. Ties go to the first run.
  const Node* Rank(const Index& row, const Index& place, const Node* key) {
    const int64_t length = runs_.length;
    const Index side = graph_.Remainder(graph_.Quotient(place, length), 2);
    const Index other = graph_.Quotient(place, 2 * length) * (2 * length) + (1 - side) * length;
    const Node* const is_first = graph_.InRange(side, 1);
    const Node* rank = graph_.Integer(position_type_, 0);
    for (int64_t found = 0; found < length;) {
      const int64_t step = std::max<int64_t>((length - found) / 2, 1);
      const Index probe = other + (found > 0 ? graph_.IndexOf(rank, {0, found}) : 0) + step - 1;
      const Node *const exists = Exists(probe), *const probed = KeyAt(row, probe, exists);
      const Node* const not_after =
          graph_.Elementwise(Opcode::kNot, ElementType::kPred, {Precedes(key, probed)});
      const Node* const comes_before =
          graph_.Both(exists, graph_.Select(is_first, Precedes(probed, key), not_after));
      rank = graph_.Select(
          comes_before,
          graph_.Elementwise(Opcode::kAdd, position_type_, {rank, graph_.Integer(position_type_, step)}),
          rank);
      found += step;
    }
    return rank;
  }

  void Merge(int64_t longest) {
    const int64_t pair = 2 * runs_.length, merged = std::min(pair, longest),
                  pairs = CeilDivide(runs_.count, pair);
    if (chunk_ < pair) chunk_ = std::min(kChunk, PowerOfTwoAbove(runs_.count));
    const int64_t chunks = CeilDivide(runs_.count, chunk_),
                  merged_chunk = chunk_ < pair ? chunk_ : chunk_ / (pair / merged);

    Stage stage = NewStage();
    const Index row = stage.AddLoop(graph_, rows_), chunk = stage.AddLoop(graph_, chunks);
    const Index place = chunk * chunk_ + stage.AddLoop(graph_, chunk_);
    const Node *const exists = Exists(place), *const key = KeyAt(row, place, exists), *guard = exists;
    Index in_run =
        graph_.Remainder(place, runs_.length) + graph_.IndexOf(Rank(row, place, key), {0, runs_.length});
    if (merged < pair) {
      guard = graph_.Both(exists, graph_.InRange(in_run, merged));
      in_run = graph_.Remainder(in_run, merged);
    }
    const Runs next{
        program_.AddArray({key_type_, rows_ * chunks * merged_chunk}),
        call_.writes.size() > 1 ? program_.AddArray({position_type_, rows_ * chunks * merged_chunk}) : -1,
        chunks * merged_chunk, (pairs - 1) * merged + std::min(merged, runs_.count - (pairs - 1) * pair),
        merged};
    const Index target = row * next.stride + graph_.Quotient(place, pair) * merged + in_run;
    stage.stores.push_back({next.keys, target, key, guard});
    if (next.positions >= 0) {
      stage.stores.push_back({next.positions, target, PositionAt(row, place, exists), guard});
    }
    steps_.push_back(Step::Kernel(std::move(stage)));
    runs_ = next;
    chunk_ = merged_chunk;
  }

  Program& program_;
  NodeGraph& graph_;
  const Step& call_;
  Block& steps_;
  const TopK* const top_;
  const ElementType key_type_;
  const int64_t length_, rows_;
  const ElementType position_type_;
  Runs runs_;
  int64_t chunk_ = 0;
};

}  // namespace

void ExpandSorts(Program& program) {
  ForEachBlock(program.steps, [&](Block& block) {
    Block expanded;
    for (Step& step : block) {
      const bool sorts = step.kind == Step::Kind::kLibrary && (step.instruction->opcode == Opcode::kSort ||
                                                               step.instruction->opcode == Opcode::kTopK);
      if (sorts) {
        MergeSort(program, step, expanded).Expand();
      } else {
        expanded.push_back(std::move(step));
      }
    }
    block = std::move(expanded);
  });
}

}  // namespace kiln::gpu
