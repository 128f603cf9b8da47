// Arrays that the compiler itself holds: constants, and the evaluator's values.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "xla/base/shape.h"

namespace kiln {

// The bits of the value of floating-point `type` nearest to `value` (ties to even), and the way back.
uint64_t EncodeFloat(ElementType type, double value);
double DecodeFloat(ElementType type, uint64_t bits);

// Copies share their bytes, so only the code that made a literal may write to it.
class Literal {
 public:
  Literal() = default;
  explicit Literal(Shape shape);  // Zeros, aligned to 64 bytes.
  Literal(Shape shape, absl::Span<const std::byte> bytes);
  // Shares `data`, which is aligned to 64 bytes and may be read-only.
  static Literal Sharing(Shape shape, std::shared_ptr<std::byte[]> data);
  static Literal Scalar(ElementType type, double value);  // Of any type that has elements.
  static Literal ScalarFromBits(ElementType type, uint64_t bits);

  const Shape& shape() const { return shape_; }
  absl::Span<const std::byte> bytes() const { return {data_.get(), static_cast<size_t>(shape_.byte_size())}; }
  std::byte* mutable_data() { return data_.get(); }
  Literal Reshaped(Dimensions dimensions) const;  // Shares the bytes.
  Literal Reinterpreted(Shape shape) const;       // Likewise, as another shape of the same size.

  // Elements by row-major position.
  uint64_t GetBits(int64_t position) const;    // Any type but c128.
  int64_t GetInteger(int64_t position) const;  // Integers and pred, extended as the type says.
  double GetDouble(int64_t position) const;    // Any real type.
  std::complex<double> GetComplex(int64_t position) const;
  void SetBits(int64_t position, uint64_t bits);
  void SetInteger(int64_t position, int64_t value);  // Wraps.
  void SetDouble(int64_t position, double value);    // Rounds; to an integer, truncates and saturates.
  void SetComplex(int64_t position, std::complex<double> value);

  bool IsSplat() const;  // Has elements, all with the same bits.

  bool operator==(const Literal& other) const;  // Same shape and bits.
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Literal& literal) {
    return Hash::combine(std::move(hash), literal.shape_, literal.HashOfSamples());
  }

 private:
  size_t HashOfSamples() const;

  Shape shape_;
  std::shared_ptr<std::byte[]> data_;
};

}  // namespace kiln
