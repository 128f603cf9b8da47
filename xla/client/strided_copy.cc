#include "xla/client/strided_copy.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::client {
namespace {

constexpr int64_t kBytesPerTask = 512 << 10;

// Strides count bytes.
struct Loop {
  int64_t extent;
  int64_t source_stride;
  int64_t destination_stride;
};
using Nest = absl::InlinedVector<Loop, 6>;

// The fewest loops that visit the array, outermost first; at least one.
Nest MakeNest(const StridedArray& array) {
  const int64_t width = ByteWidth(array.shape.type);
  Nest nest = {{1, width, width}};
  for (int64_t axis = array.shape.rank() - 1; axis >= 0; --axis) {
    Loop& inner = nest.back();
    const int64_t extent = array.shape.dimensions[axis];
    const int64_t adjacent = inner.extent * inner.source_stride;
    const int64_t stride = array.byte_strides.empty() ? adjacent : array.byte_strides[axis];
    if (extent == 1 || stride == adjacent) {
      inner.extent *= extent;
    } else if (inner.extent == 1) {
      inner = {extent, stride, width};
    } else {
      nest.push_back({extent, stride, inner.extent * inner.destination_stride});
    }
  }
  absl::c_reverse(nest);
  return nest;
}

template <int64_t kWidth>
void Gather(const Loop& loop, const std::byte* source, std::byte* destination) {
  for (int64_t i = 0; i < loop.extent; ++i) {
    std::memcpy(destination + i * kWidth, source + i * loop.source_stride, kWidth);
  }
}

void CopyRow(const Loop& loop, const std::byte* source, std::byte* destination) {
  const int64_t width = loop.destination_stride;
  if (loop.source_stride == width) {
    std::memcpy(destination, source, loop.extent * width);
    return;
  }
  switch (width) {
    case 1: return Gather<1>(loop, source, destination);
    case 2: return Gather<2>(loop, source, destination);
    case 4: return Gather<4>(loop, source, destination);
    case 8: return Gather<8>(loop, source, destination);
    default: return Gather<16>(loop, source, destination);
  }
}

void Copy(absl::Span<const Loop> nest, const std::byte* source, std::byte* destination) {
  const Loop &outer = nest.front(), &inner = nest.back();
  const int64_t width = inner.destination_stride;
  if (nest.size() == 1) return CopyRow(inner, source, destination);
  const bool is_aligned = (reinterpret_cast<intptr_t>(source) | inner.source_stride) % width == 0;
  if (nest.size() == 2 && outer.source_stride == width && inner.source_stride > width && is_aligned) {
    return kiln_transpose(width, inner.extent, outer.extent, source, inner.source_stride / width, destination,
                          outer.destination_stride / width);
  }
  for (int64_t i = 0; i < outer.extent; ++i) {
    Copy(nest.subspan(1), source + i * outer.source_stride, destination + i * outer.destination_stride);
  }
}

}  // namespace

bool StridedArray::IsRowMajor() const {
  const Nest nest = MakeNest(*this);
  return nest.size() == 1 && nest[0].source_stride == nest[0].destination_stride;
}

void CopyToRowMajor(const StridedArray& source, void* destination) {
  const int64_t size = source.shape.byte_size();
  if (size == 0) return;
  Nest nest = MakeNest(source);
  // The loop along which the source is contiguous goes second innermost, where it makes a blocked transpose.
  const int64_t width = ByteWidth(source.shape.type);
  const auto innermost = nest.end() - 1;
  const auto contiguous =
      std::find_if(nest.begin(), innermost, [&](const Loop& loop) { return loop.source_stride == width; });
  if (contiguous != innermost) std::rotate(contiguous, contiguous + 1, innermost);

  const Loop outer = nest.front();
  const int64_t tasks = std::clamp<int64_t>(size / kBytesPerTask, 1, outer.extent);
  ParallelFor(tasks, [&](int64_t task) {
    const int64_t first = outer.extent * task / tasks;
    Nest share = nest;
    share.front().extent = outer.extent * (task + 1) / tasks - first;
    Copy(share, static_cast<const std::byte*>(source.data) + first * outer.source_stride,
         static_cast<std::byte*>(destination) + first * outer.destination_stride);
  });
}

}  // namespace kiln::client
