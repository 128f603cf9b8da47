#include "xla/runtime/attention/worker.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/runtime/attention/panels.h"
#include "xla/runtime/scratch.h"

namespace kiln::attention {
namespace {

constexpr int64_t kStepKeys = StreamedBlock::kKeysPerStep;
constexpr int64_t kKeysAhead = kStepKeys + 2;             // How far prefetching leads.
constexpr int64_t kStreamedKeys = 256, kMostKeys = 1024;  // In a block.

// Calls visit(row, offset) for each of the task's rows, with its offset in q and in the output.
void ForEachRow(const Layout& layout, const Task& task, auto visit) {
  const AttentionProblem& problem = layout.problem;
  const int64_t group = problem.group_size(), first_token = task.sequence->first_token + task.first_query;
  int64_t row = 0;
  for (int64_t head = task.first_head; head < task.first_head + task.heads; ++head) {
    for (int64_t token = first_token; token < first_token + task.queries; ++token) {
      for (int64_t i = 0; i < group; ++i) {
        visit(row++, (token * problem.query_heads + head * group + i) * layout.query_size);
      }
    }
  }
}

// `states` holds the rows of each piece in turn.
void Finish(const Layout& layout, const Task& task, Rows<RowState> states, char* out) {
  const int64_t piece_stride = task.rows(layout.problem) * states.stride;
  ForEachRow(layout, task, [&](int64_t row, int64_t offset) {
    layout.routines.finish(layout.problem, {states.From(row).data, piece_stride}, task.pieces, out + offset);
  });
}

class Worker {
 public:
  Worker(const Layout& layout, const Arrays& arrays, absl::FunctionRef<const Task*()> claim)
      : layout_(layout),
        problem_(layout.problem),
        routines_(layout.routines),
        arrays_(arrays),
        claim_(claim) {}

  // Places the working arrays in `memory`, and returns their size.
  int64_t Place(uintptr_t memory, int64_t most_rows) {
    int64_t size = 0;
    const auto take = [&](int64_t bytes) {
      return std::bit_cast<char*>(memory + std::exchange(size, size + RoundUp(bytes, kCacheLine)));
    };
    scores_ = {take(Panels::kMaxRows * layout_.score_stride), layout_.score_stride};
    queries_ = {take((most_rows + 1) * layout_.row_stride), layout_.row_stride};
    states_ = {take(most_rows * layout_.state_stride), layout_.state_stride};
    widened_ = {take(layout_.packed_keys * layout_.row_stride), layout_.row_stride};
    key_panels_ = take(Panels::Size(layout_.kernels, layout_.packed_keys, problem_.head_size));
    value_panels_ = take(Panels::Size(layout_.kernels, problem_.head_size, layout_.packed_keys));
    return size;
  }

  void Run() {
    for (const Task* task = claim_(); task != nullptr;) {
      ForEachRow(layout_, *task,
                 [&](int64_t row, int64_t offset) { StartRow(row, arrays_.queries + offset); });
      Keys keys = KeysFrom(task, task->first_key);
      while (keys.task == task) {
        const Keys next = After(keys);
        task->streams ? Stream(keys, next) : MultiplyPanels(keys, next);
        keys = next;
      }
      if (task->pieces == 1) {
        Finish(layout_, *task, states_, arrays_.out);
      } else {
        std::memcpy(arrays_.partials[task->partial_row], states_.data, task->rows(problem_) * states_.stride);
      }
      task = keys.task != nullptr ? keys.task : claim_();
    }
  }

 private:
  // A block of a task's keys.
  struct Keys {
    const Task* task = nullptr;
    int64_t first = 0, count = 0;
  };

  Keys KeysFrom(const Task* task, int64_t first) const {
    return {task, first,
            std::min(task->end_key - first, task->streams ? kStreamedKeys : layout_.packed_keys)};
  }

  // A task that streams claims the next a block early, unless that would be hoarding, so as to prefetch for
  // it.
  Keys After(const Keys& keys) const {
    const Task* const task = keys.task;
    if (keys.first + keys.count < task->end_key) return KeysFrom(task, keys.first + keys.count);
    const Task* const next = task->streams && keys.first > task->first_key ? claim_() : nullptr;
    return next != nullptr ? KeysFrom(next, next->first_key) : Keys{};
  }

  void StartRow(int64_t row, const char* query) const {
    routines_.widen(problem_.query_type, layout_.byte_floats, {&query, 1}, 0, problem_.head_size,
                    queries_.From(row));
    std::memset(states_[row], 0, states_.stride);
    std::ranges::fill(states_[row]->bases, std::numeric_limits<float>::lowest());
  }

  // Calls visit(address of the task's first head, count) for each run of the keys that lies in one page.
  void ForEachRun(const Keys& keys, auto visit) const {
    for (int64_t key = keys.first, end = key + keys.count, run = 0; key < end; key += run) {
      run = std::min(problem_.page_size - key % problem_.page_size, end - key);
      visit(arrays_.cache + layout_.KeyOffset(*keys.task->sequence, key) +
                2 * keys.task->first_head * layout_.head_size,
            run);
    }
  }

  // Lists where K is, for the task's first head, up to a whole step. Returns the end of the list.
  const char** Locate(const Keys& keys, const char** list) const {
    ForEachRun(keys, [&](const char* first, int64_t count) {
      for (int64_t i = 0; i < count; ++i) *list++ = first + i * layout_.token_size;
    });
    return std::fill_n(list, RoundUp(keys.count, kStepKeys) - keys.count, list[-1]);
  }

  // Lists the memory of the task's heads, and returns the end of the list.
  Lookahead::Stretch* ListStretches(const Keys& keys, Lookahead::Stretch* list) const {
    if (keys.count <= 0) return list;
    const int64_t size = 2 * keys.task->heads * layout_.head_size;
    ForEachRun(keys, [&](const char* first, int64_t count) {
      const int64_t adjacent = size == layout_.token_size ? count : 1;
      for (int64_t i = 0; i < count; i += adjacent, first += layout_.token_size) {
        *list++ = {first, first + adjacent * size};
      }
    });
    return list;
  }

  void Stream(const Keys& keys, const Keys& next) {
    const Task& task = *keys.task;
    const Keys& following = next.task != nullptr ? next : keys;
    Locate({following.task, following.first, std::min(following.count, kStepKeys)}, Locate(keys, heads_));
    Lookahead::Stretch* end =
        ListStretches({&task, keys.first + kKeysAhead, keys.count - kKeysAhead}, stretches_);
    end = ListStretches({next.task, next.first, std::min(next.count, kKeysAhead)}, end);
    routines_.stream(problem_, layout_.byte_floats,
                     {.rows = task.queries * problem_.group_size(),
                      .queries = queries_,
                      .states = states_,
                      .keys = heads_,
                      .key_count = keys.count,
                      .position = task.sequence->Position(task.first_query) - keys.first,
                      .is_last = next.task != keys.task,
                      .ahead = absl::MakeSpan(stretches_, end)});
  }

  // Gathers K, or with an offset V, from the pages.
  void Widen(size_t count, int64_t offset) const {
    routines_.widen(problem_.cache_type, layout_.byte_floats, {heads_, count}, offset, problem_.head_size,
                    widened_);
  }

  void MultiplyPanels(const Keys& keys, const Keys& next) {
    const Task& task = *keys.task;
    const ProductKernels& kernels = layout_.kernels;
    const int64_t size = problem_.head_size, group = problem_.group_size(), all_rows = task.queries * group;
    Locate(keys, heads_);
    Widen(keys.count, 0);
    const Panels key_panels(kernels, {widened_.data, keys.count, widened_.stride, size, kernels.element_size},
                            key_panels_);
    Widen(keys.count, layout_.head_size);
    const Panels value_panels(
        kernels, {widened_.data, size, kernels.element_size, keys.count, widened_.stride}, value_panels_);

    const int64_t blocks = CeilDivide(all_rows, Panels::kMaxRows);
    const int64_t lines_per_block = CeilDivide(next.count * 2 * layout_.head_size, blocks * kCacheLine);
    Lookahead ahead(absl::MakeSpan(stretches_, ListStretches(next, stretches_)), 1);
    const int64_t position = task.sequence->Position(task.first_query);
    for (int64_t row = 0; row < all_rows; row += Panels::kMaxRows) {
      for (int64_t i = 0; i < lines_per_block; ++i) __builtin_prefetch(ahead.Take(kCacheLine));
      const int64_t rows = std::min(Panels::kMaxRows, all_rows - row);
      const int64_t first = std::max<int64_t>(problem_.FirstKey(position + row / group) - keys.first, 0);
      const int64_t end =
          problem_.EndKey(position + (row + rows - 1) / group, task.sequence->length) - keys.first;
      const Panels::Range seen{first - first % Panels::ColumnsPerPanel(kernels), std::min(end, keys.count)};
      if (first >= seen.end) continue;
      key_panels.Multiply(queries_.From(row), rows, seen, {0, size}, scores_, /*accumulates=*/false);
      routines_.softmax(problem_, {rows, seen.end - seen.begin, states_.From(row), scores_},
                        (position - keys.first - seen.begin) * group + row);
      value_panels.Multiply({scores_.data, scores_.stride}, rows, {0, size}, seen,
                            {reinterpret_cast<char*>(states_[row]->sums()), states_.stride},
                            /*accumulates=*/true);
    }
  }

  const Layout& layout_;
  const AttentionProblem& problem_;
  const Routines& routines_;
  const Arrays& arrays_;
  const absl::FunctionRef<const Task*()> claim_;

  Rows<float> scores_;
  Rows<char> queries_, widened_;
  Rows<RowState> states_;
  char *key_panels_, *value_panels_;
  const char* heads_[kMostKeys + kStepKeys];
  Lookahead::Stretch stretches_[kMostKeys];
};

}  // namespace

Layout::Layout(const AttentionProblem& problem)
    : problem(problem),
      routines(RoutinesFor(problem)),
      kernels(ProductKernelsFor(routines.instruction_set, routines.type == ElementType::kBF16
                                                              ? ProductNest::kBF16ToF32
                                                              : ProductNest::kF32)),
      query_size(problem.head_size * ByteWidth(problem.query_type)),
      head_size(problem.head_size * ByteWidth(problem.cache_type)),
      token_size(2 * problem.kv_heads * head_size) {
  const int64_t vector_size = kernels.lanes * kernels.word_size;
  const int64_t vectors = CeilDivide(problem.head_size * kernels.element_size, vector_size);
  packed_keys = std::min(problem.pages_per_block * problem.page_size, kMostKeys);
  // The extra line keeps rows out of each other's cache sets, and is the room that widening needs.
  row_stride = RoundUp(vectors * vector_size, kCacheLine) + kCacheLine;
  state_stride =
      sizeof(RowState) + RoundUp(vectors * vector_size / kernels.element_size * sizeof(float), kCacheLine);
  score_stride = RoundUp(packed_keys, Routines::kScoreAlignment) * sizeof(float) + kCacheLine;
  if (ByteWidth(problem.cache_type) != 1) return;
  for (int bits = 0; bits < 256; ++bits) {
    byte_floats.values[bits] = static_cast<float>(DecodeFloat(problem.cache_type, bits));
    byte_floats.low_bytes[bits] = std::bit_cast<uint32_t>(byte_floats.values[bits]) >> 16;
    byte_floats.high_bytes[bits] = std::bit_cast<uint32_t>(byte_floats.values[bits]) >> 24;
  }
}

bool RunTasks(const Layout& layout, const Arrays& arrays, int64_t most_rows,
              absl::FunctionRef<const Task*()> claim) {
  Worker worker(layout, arrays, claim);
  const Scratch scratch(worker.Place(0, most_rows));
  if (scratch.data() == nullptr) return false;
  worker.Place(std::bit_cast<uintptr_t>(scratch.data()), most_rows);
  worker.Run();
  return true;
}

void Merge(const Layout& layout, const Arrays& arrays, const Task& task) {
  Finish(layout, task, arrays.partials.From(task.partial_row), arrays.out);
}

}  // namespace kiln::attention
