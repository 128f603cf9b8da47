// Walks a nest of loops, a stretch of the innermost one at a time.
#pragma once

#include <cstdint>

#include "xla/runtime/kernel_abi.h"

namespace kiln {

// Its strides and offsets count bytes. It starts over after the last iteration.
class NestCursor {
 public:
  // Drops loops that run once, and joins those that continue each other.
  NestCursor(const StridedLoop* loops, int64_t count, int64_t operand_size, int64_t out_size) {
    loops_[0] = {1, 0, 0, 0};
    for (int64_t i = count - 1; i >= 0; --i) {
      const StridedLoop loop = {loops[i].extent, loops[i].lhs_stride * operand_size,
                                loops[i].rhs_stride * operand_size, loops[i].out_stride * out_size};
      size_ *= loop.extent;
      StridedLoop& outermost = loops_[count_ - 1];
      if (outermost.extent == 1) {
        outermost = loop;
      } else if (Continues(loop, outermost)) {
        outermost.extent *= loop.extent;
      } else if (loop.extent != 1) {
        loops_[count_++] = loop;
      }
    }
  }

  int64_t size() const { return size_; }  // Of the whole nest, in iterations.
  const StridedLoop& innermost() const { return loops_[0]; }
  int64_t left_in_innermost() const { return loops_[0].extent - indices_[0]; }
  int64_t lhs() const { return lhs_; }
  int64_t rhs() const { return rhs_; }
  int64_t out() const { return out_; }

  // By no more than left_in_innermost().
  void Advance(int64_t iterations) {
    for (int i = 0; i < count_; ++i, iterations = 1) {
      const bool wraps = indices_[i] + iterations == loops_[i].extent;
      const int64_t change = wraps ? -indices_[i] : iterations;
      indices_[i] += change;
      lhs_ += change * loops_[i].lhs_stride;
      rhs_ += change * loops_[i].rhs_stride;
      out_ += change * loops_[i].out_stride;
      if (!wraps) return;
    }
  }

 private:
  static bool Continues(const StridedLoop& outer, const StridedLoop& inner) {
    return outer.lhs_stride == inner.extent * inner.lhs_stride &&
           outer.rhs_stride == inner.extent * inner.rhs_stride &&
           outer.out_stride == inner.extent * inner.out_stride;
  }

  StridedLoop loops_[ProductNest::kMaxLoops];  // Innermost first.
  int64_t indices_[ProductNest::kMaxLoops] = {};
  int count_ = 1;
  int64_t size_ = 1;
  int64_t lhs_ = 0, rhs_ = 0, out_ = 0;
};

}  // namespace kiln
