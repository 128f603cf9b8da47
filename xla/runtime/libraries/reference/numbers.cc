#include "xla/runtime/libraries/reference/numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/base/literal.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/matrix/routines.h"
#include "xla/stream_executor/libraries/matmul.h"
#include "xla/stream_executor/stream.h"

namespace kiln::libraries::reference {
namespace {

using enum ElementType;

constexpr int64_t kRowsPerTask = 256;

template <typename Stored>
std::vector<double> Load(const void* data, int64_t count, auto decode) {
  std::vector<double> numbers(count);
  std::transform(static_cast<const Stored*>(data), static_cast<const Stored*>(data) + count, numbers.begin(),
                 decode);
  return numbers;
}

template <typename Stored>
void Store(const double* numbers, int64_t count, void* data, auto encode) {
  std::transform(numbers, numbers + count, static_cast<Stored*>(data), encode);
}

}  // namespace

int SetStream(void* handle, void* stream) {
  static_cast<Handle*>(handle)->stream = stream;
  return kSuccess;
}

Code Enqueue(void* stream, std::function<void()> work) {
  if (stream == nullptr) return kInvalidValue;
  const absl::Status status = static_cast<Stream*>(stream)->Emulate([work = std::move(work)] {
    work();
    return absl::OkStatus();
  });
  return status.ok() ? kSuccess : kExecutionFailed;
}

bool IsAligned(const void* pointer, size_t alignment) {
  return reinterpret_cast<uintptr_t>(pointer) % alignment == 0;
}

void Spoil(void* data, size_t size) {
  if (size > 0) std::memset(data, 0xFF, size);
}

std::vector<double> Widen(ElementType type, const void* data, int64_t count) {
  if (IsComplex(type)) return Widen(ComponentType(type), data, 2 * count);
  switch (type) {
    case kS8: return Load<int8_t>(data, count, std::identity());
    case kS32: return Load<int32_t>(data, count, std::identity());
    case kF32: return Load<float>(data, count, std::identity());
    case kF64: return Load<double>(data, count, std::identity());
    case kBF16:
      return Load<uint16_t>(data, count, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case kF16: return Load<uint16_t>(data, count, [](uint16_t bits) { return DecodeFloat(kF16, bits); });
    default: break;
  }
  std::array<double, 256> values;
  for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = DecodeFloat(type, bits);
  return Load<uint8_t>(data, count, [&](uint8_t bits) { return values[bits]; });
}

void Narrow(const double* numbers, int64_t count, ElementType type, void* data) {
  if (IsComplex(type)) return Narrow(numbers, 2 * count, ComponentType(type), data);
  if (type == kS32) {
    return Store<int32_t>(numbers, count, data, [](double x) { return static_cast<int64_t>(x); });
  }
  if (type == kF32) return Store<float>(numbers, count, data, std::identity());
  if (type == kF64) return Store<double>(numbers, count, data, std::identity());
  if (!IsFp8(type)) {
    return Store<uint16_t>(numbers, count, data, [&](double x) { return EncodeFloat(type, x); });
  }
  const double limit = LargestFinite(type);
  Store<uint8_t>(numbers, count, data,
                 [&](double x) { return EncodeFloat(type, std::clamp(x, -limit, limit)); });
}

std::vector<double> Multiply(int64_t m, int64_t n, int64_t k, MatrixView lhs, MatrixView rhs) {
  std::vector<double> product(m * n);
  const Routines& routines = RoutinesWithin({});
  ParallelFor(CeilDivide(m, kRowsPerTask), [&](int64_t task) {
    const int64_t first = task * kRowsPerTask;
    const ProductNest nest = {.types = ProductNest::kF64,
                              .batch_count = 0,
                              .row_count = 1,
                              .depth_count = 1,
                              .row = {{std::min(kRowsPerTask, m - first), lhs.row_stride, 0, n}},
                              .depth = {{k, lhs.column_stride, rhs.row_stride, 0}},
                              .column = {n, 0, rhs.column_stride, 1}};
    routines.product(&nest, lhs.data + first * lhs.row_stride, rhs.data, product.data() + first * n);
  });
  return product;
}

}  // namespace kiln::libraries::reference
