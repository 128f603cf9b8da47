// From the outside in, the loops are: batch, block of depth, group of panels, block of rows, panel, tile. A
// group of the right operand's panels stays in the L2 cache while all rows pass by. The left operand is read
// where it lies, through a pointer for each row, which is what lets a convolution be a product with no copy.
#include "xla/runtime/matrix/product.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "xla/base/arithmetic.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/matrix/nest_cursor.h"
#include "xla/runtime/scratch.h"

namespace kiln {
namespace {

// Each block of depth is summed on its own, so its size is the same on every machine and for every shape.
constexpr int64_t kMaxBlockSteps = 512;
constexpr int kMaxSegments = 128;
constexpr int64_t kBlockRows = 48;        // A multiple of every tile's height.
constexpr int64_t kMaxBlockRows = 56;     // A few rows at the end join the block before them.
constexpr int64_t kLhsPanelWords = 80;    // Packing may write a vector past the last row.
constexpr int64_t kPrefetchDistance = 8;  // In rows or steps.

// For positive numbers, with none of the fixing up of signs that CeilDivide needs.
int64_t Pieces(uint64_t total, uint64_t piece) { return total <= piece ? 1 : (total + piece - 1) / piece; }

// The size of the first piece when `total` is cut evenly into as few as `limit` allows.
int64_t EvenPiece(int64_t total, int64_t limit) {
  return total <= limit ? total : Pieces(total, Pieces(total, limit));
}

void FillSequence(int64_t* values, int64_t count, int64_t first, int64_t stride) {
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i) values[i] = first + i * stride;
}

// Rows go in pairs, to tiles that are all of one height or a pair shorter.
struct TileRows {
  TileRows(int64_t rows, int max_rows) : pairs((rows + 1) / 2) {
    const int64_t tiles = Pieces(pairs, max_rows / 2);
    tall_pairs = Pieces(pairs, tiles);
    tall_end = 2 * tall_pairs * (pairs - tiles * (tall_pairs - 1));
  }

  int64_t pairs, tall_pairs, tall_end;
};

class Multiplier {
 public:
  Multiplier(const ProductKernels& kernels, const ProductNest& nest)
      : kernels_(kernels),
        rows_(nest.row, nest.row_count, kernels.element_size, kernels.word_size),
        depth_(nest.depth, nest.depth_count, kernels.element_size, kernels.word_size),
        columns_(nest.column.extent),
        column_stride_(nest.column.rhs_stride * kernels.element_size),
        word_length_(kernels.word_size / kernels.element_size) {
    if (IsEmpty() || depth_.size() == 0) return;
    const StridedLoop& inner = depth_.innermost();
    steps_ = Pieces(inner.extent, word_length_) * Pieces(depth_.size(), inner.extent);
    block_steps_ = EvenPiece(steps_, kMaxBlockSteps);
    ChoosePanels();
    const bool has_whole_words = inner.extent % word_length_ == 0;
    packs_lhs_ = word_length_ == 1 ? GainsFromPackingLhs()
                                   : !has_whole_words || inner.lhs_stride != kernels.element_size;
    streams_ = kernels.widths[0].streaming[0] != nullptr && has_whole_words &&
               column_stride_ == kernels.element_size;
    is_rhs_panel_ = IsPanel(nest);
    DescribeOperands();
  }

  bool IsEmpty() const { return rows_.size() == 0 || columns_ == 0; }
  int64_t scratch_size() const { return group_size() + (packs_lhs_ ? block_steps_ * lhs_panel_stride() : 0); }

  void Multiply(const char* lhs, const char* rhs, char* out, char* scratch) {
    if (steps_ == 0) return Clear(out);
    for (int64_t done = 0; done < steps_; done += steps_in_block_) {
      if (steps_in_block_ != steps_) TakeDepthBlock(steps_ - done);  // A block that is all there is stays.
      product_.accumulates = done > 0;
      for (int64_t column = 0; column < columns_; column += group_columns_) {
        MultiplyGroup(lhs, rhs + column * column_stride_, out + column * kernels_.word_size,
                      std::min(group_columns_, columns_ - column), scratch);
      }
    }
  }

 private:
  int64_t vector_size() const { return kernels_.lanes * kernels_.word_size; }
  int64_t panel_size() const { return (block_steps_ + 1) * panel_vectors_ * vector_size(); }
  int64_t group_size() const { return group_panels_ * panel_size(); }
  int64_t lhs_panel_stride() const { return kLhsPanelWords * kernels_.word_size; }

  void ChoosePanels() {
    // If narrower panels let one tile take all rows, the right operand is read once and never packed.
    int64_t limit = kernels_.max_vectors;
    if (kernels_.widths[limit - 1].max_rows < rows_.size() &&
        rows_.size() <= kernels_.widths[limit - 2].max_rows) {
      --limit;
    }
    const int64_t vectors = Pieces(columns_, kernels_.lanes);
    panel_vectors_ = EvenPiece(vectors, limit);
    const int64_t panels = Pieces(vectors, panel_vectors_);
    group_panels_ = panels == 1 ? 1 : EvenPiece(panels, Pieces(Level2CacheSize() / 2, panel_size()));
    group_columns_ = group_panels_ * panel_vectors_ * kernels_.lanes;
  }

  // With adjacent rows and a long depth stride, a tile uses a little of many cache lines, which may all
  // compete for a few sets. A copy pays only if several panels then use it.
  bool GainsFromPackingLhs() const {
    const StridedLoop& row = rows_.innermost();
    return row.lhs_stride == kernels_.element_size && row.extent >= kernels_.lanes &&
           std::abs(depth_.innermost().lhs_stride) >= 1024 && group_panels_ >= 4;
  }

  // Whether the right operand lies just as packing would put it, which constants may, and is better read in
  // place. One tile packs nothing anyway, and many gain more from fetching their rows ahead.
  bool IsPanel(const ProductNest& nest) const {
    if (rows_.size() <= kernels_.widths[panel_vectors_ - 1].max_rows || rows_.size() > kMaxBlockRows) {
      return false;
    }
    if (!streams_ || packs_lhs_ || columns_ != panel_vectors_ * kernels_.lanes ||
        kernels_.widths[panel_vectors_ - 1].reading_ahead[0] == nullptr) {
      return false;
    }
    int64_t stride = columns_;
    for (int64_t i = nest.depth_count - 1; i >= 0; stride *= nest.depth[i--].extent) {
      if (nest.depth[i].extent > 1 && nest.depth[i].rhs_stride != stride) return false;
    }
    return true;
  }

  void DescribeOperands() {
    const StridedLoop& inner = depth_.innermost();
    product_.segments = packs_lhs_ ? packed_lhs_segments_ : segments_;
    product_.lhs_rows = lhs_rows_;
    product_.out_rows = out_rows_;
    product_.lhs_step_stride = packs_lhs_ ? lhs_panel_stride() : inner.lhs_stride * word_length_;
    product_.rhs_depth_stride = inner.rhs_stride;
    // The hardware follows a contiguous row, but is late to start on the next tile's.
    const bool rows_are_contiguous = product_.lhs_step_stride == kernels_.word_size;
    product_.lhs_prefetch_offset =
        kPrefetchDistance * (rows_are_contiguous ? rows_.innermost().lhs_stride : product_.lhs_step_stride);
  }

  void Clear(char* out) {
    for (int64_t row = 0; row < rows_.size(); ++row, rows_.Advance(1)) {
      std::memset(out + rows_.out(), 0, columns_ * kernels_.word_size);
    }
  }

  void TakeDepthBlock(int64_t steps_left) {
    const int64_t limit = std::min(block_steps_, steps_left);
    steps_in_block_ = 0;
    for (segment_count_ = 0; segment_count_ < kMaxSegments && steps_in_block_ < limit; ++segment_count_) {
      const int64_t length = std::min(depth_.left_in_innermost(), (limit - steps_in_block_) * word_length_);
      const int64_t steps = word_length_ == 1 ? length : Pieces(length, word_length_);
      segments_[segment_count_] = {depth_.lhs(), depth_.rhs(), length, steps};
      packed_lhs_segments_[segment_count_] = {steps_in_block_ * lhs_panel_stride(), depth_.rhs(), length,
                                              steps};
      steps_in_block_ += steps;
      depth_.Advance(length);
    }
    product_.segments_end = product_.segments + segment_count_;
  }

  // Packs the block's depth of `lines`, whose data is at depth zero.
  void Pack(Strip lines, int64_t DepthSegment::* offset, char* panel, int64_t step_stride) const {
    const char* const data = lines.data;
    for (const DepthSegment* segment = segments_; segment != segments_ + segment_count_; ++segment) {
      lines.data = data + segment->*offset;
      lines.length = segment->length;
      kernels_.pack(lines, panel, step_stride);
      panel += segment->steps * step_stride;
    }
  }

  void TakeRowBlock(int64_t count, const char* lhs, char* lhs_panel) {
    const StridedLoop inner = rows_.innermost();
    for (int64_t row = 0; row < count;) {
      const int64_t run = std::min(rows_.left_in_innermost(), count - row);
      if (packs_lhs_) {
        Pack({lhs + rows_.lhs(), run, inner.lhs_stride, 0, depth_.innermost().lhs_stride},
             &DepthSegment::lhs_offset, lhs_panel + row * kernels_.word_size, lhs_panel_stride());
      }
      FillSequence(out_rows_ + row, run, rows_.out(), inner.out_stride);
      FillSequence(lhs_rows_ + row, run, rows_.lhs(), inner.lhs_stride);
      rows_.Advance(run);
      row += run;
    }
    if (packs_lhs_) FillSequence(lhs_rows_, count, 0, kernels_.word_size);
    std::fill_n(lhs_rows_ + count, ProductKernels::kMaxRows, lhs_rows_[count - 1]);
    out_rows_[count] = out_rows_[count - 1];
    product_.row_count = count;
  }

  void MultiplyGroup(const char* lhs, const char* rhs, char* out, int64_t columns, char* scratch) {
    char* const lhs_panel = scratch + group_size();
    const int64_t panel_columns = panel_vectors_ * kernels_.lanes;
    product_.lhs = packs_lhs_ ? lhs_panel : lhs;
    for (int64_t row = 0; row < rows_.size(); row += product_.row_count) {
      if (packs_lhs_ || product_.row_count != rows_.size()) {
        TakeRowBlock(rows_.size() - row <= kMaxBlockRows ? rows_.size() - row : kBlockRows, lhs, lhs_panel);
      }
      if (is_rhs_panel_ && reinterpret_cast<uintptr_t>(rhs) % vector_size() == 0) {
        product_.out = out;
        MultiplyInPlace(rhs + segments_[0].rhs_offset);
        continue;
      }
      product_.panel = scratch;
      for (int64_t column = 0; column < columns; column += panel_columns, product_.panel += panel_size()) {
        product_.rhs = rhs + column * column_stride_;
        product_.out = out + column * kernels_.word_size;
        MultiplyPanel(product_, std::min(panel_columns, columns - column), /*is_packed=*/row > 0);
      }
    }
  }

  // Weights that come from memory would keep the first tile waiting and leave the others nothing to fetch. So
  // all rows share the fetching of the next panel, each in proportion to its place.
  void MultiplyInPlace(const char* panel) {
    const ProductKernels::Width& width = kernels_.widths[panel_vectors_ - 1];
    const auto [pairs, tall_pairs, tall_end] = TileRows(product_.row_count, width.max_rows);
    const int64_t step_size = panel_vectors_ * vector_size();
    const int64_t pair_stride = RoundUp(Pieces(step_size, pairs), 2);
    const auto run = [&](int64_t tile_pairs, int64_t begin, int64_t end) {
      product_.read_ahead_stride = tile_pairs * pair_stride;
      product_.read_ahead = panel + steps_in_block_ * (step_size + begin / 2 * pair_stride);
      width.reading_ahead[tile_pairs - 1](product_, begin, end);
    };
    product_.panel = const_cast<char*>(panel);  // These kernels only read it.
    product_.last_vector_columns = kernels_.lanes;
    run(tall_pairs, 0, tall_end);
    if (tall_end < 2 * pairs) run(tall_pairs - 1, tall_end, 2 * pairs);
  }

  void MultiplyPanel(PanelProduct& product, int64_t columns, bool is_packed) const {
    const int64_t vectors = Pieces(columns, kernels_.lanes);
    product.last_vector_columns = columns - (vectors - 1) * kernels_.lanes;
    const ProductKernels::Width& width = kernels_.widths[vectors - 1];

    const auto [pairs, tall_pairs, tall_end] = TileRows(product.row_count, width.max_rows);

    int64_t row = 0;
    if (!is_packed && streams_ &&
        (kernels_.streams_partial_vectors || product.last_vector_columns == kernels_.lanes)) {
      // The first tile packs the panel as it goes, which hides the wait for memory behind its arithmetic.
      row = 2 * tall_pairs;
      product.fills_panel = row < rows_.size();
      width.streaming[tall_pairs - 1](product, 0, row);
    } else if (!is_packed) {
      Pack({product.rhs, columns, column_stride_, 0, product.rhs_depth_stride}, &DepthSegment::rhs_offset,
           product.panel, vectors * vector_size());
      if (kernels_.seal != nullptr) kernels_.seal(product.panel, steps_in_block_, vectors);
    }
    if (row < tall_end) width.packed[tall_pairs - 1](product, row, tall_end);
    if (tall_end < 2 * pairs) width.packed[tall_pairs - 2](product, tall_end, 2 * pairs);
  }

  const ProductKernels& kernels_;
  NestCursor rows_, depth_;
  const int64_t columns_, column_stride_;
  const int64_t word_length_;  // In elements.

  // The plan.
  int64_t steps_ = 0, block_steps_ = 0;
  int64_t panel_vectors_ = 0, group_panels_ = 0, group_columns_ = 0;
  bool packs_lhs_ = false, streams_ = false, is_rhs_panel_ = false;

  // The current blocks.
  PanelProduct product_ = {};
  int64_t steps_in_block_ = 0;
  int segment_count_;
  DepthSegment segments_[kMaxSegments], packed_lhs_segments_[kMaxSegments];
  int64_t lhs_rows_[kMaxBlockRows + ProductKernels::kMaxRows];
  int64_t out_rows_[kMaxBlockRows + 1];
};

constexpr int64_t MostScratchFor(int64_t cache_size) {
  constexpr int64_t kLargestPanel = (kMaxBlockSteps + 1) * ProductKernels::kMaxVectors * 64;
  return cache_size / 2 + kLargestPanel + kMaxBlockSteps * kLhsPanelWords * sizeof(double);
}

}  // namespace

int64_t MostProductScratch() { return MostScratchFor(Level2CacheSize()); }

void Multiply(const ProductKernels& kernels, const ProductNest& nest, const void* lhs, const void* rhs,
              void* out) {
  Multiplier multiplier(kernels, nest);
  if (multiplier.IsEmpty()) return;
  const auto multiply = [&](char* panels) {
    NestCursor batch(nest.batch, nest.batch_count, kernels.element_size, kernels.word_size);
    for (int64_t i = 0; i < batch.size(); ++i, batch.Advance(1)) {
      multiplier.Multiply(static_cast<const char*>(lhs) + batch.lhs(),
                          static_cast<const char*>(rhs) + batch.rhs(), static_cast<char*>(out) + batch.out(),
                          panels);
    }
  };
  const Scratch scratch(multiplier.scratch_size());
  if (scratch.data() != nullptr) return multiply(scratch.data<char>());

  // Generated code cannot report an error. So threads that find no memory take turns on a reserve, which
  // until then is only addresses.
  alignas(kBufferAlignment) static char reserve[MostScratchFor(kLargestLevel2CacheSize)];
  static std::atomic_flag is_taken;
  while (is_taken.test_and_set()) sched_yield();
  multiply(reserve);
  is_taken.clear();
}

}  // namespace kiln
