#include "xla/base/literal.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <new>
#include <string_view>

#include "absl/hash/hash.h"
#include "absl/log/check.h"
#include "xla/base/out_of_memory.h"

namespace kiln {
namespace {

static_assert(std::endian::native == std::endian::little);

using Specials = FloatFormat::Specials;

constexpr std::align_val_t kAlignment{64};

constexpr uint64_t LowBits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

// The notable bit patterns of a format. All but `sign` are magnitudes.
struct Patterns {
  explicit Patterns(const FloatFormat& format)
      : all_ones(LowBits(format.exponent_bits + format.mantissa_bits)),
        sign(format.has_sign ? all_ones + 1 : 0),
        top_exponent(all_ones & ~LowBits(format.mantissa_bits)),
        largest_finite(format.specials == Specials::kIeee           ? top_exponent - 1
                       : format.specials == Specials::kNanIsAllOnes ? all_ones - 1
                                                                    : all_ones) {}
  uint64_t all_ones, sign, top_exponent, largest_finite;
};

// A format with no mantissa has no zero or subnormals: its lowest exponent is an ordinary one.
int LowestNormalExponentField(const FloatFormat& format) { return format.mantissa_bits == 0 ? 0 : 1; }

// The magnitude bits nearest to a finite value, past the largest pattern if it is too large. Integer
// arithmetic keeps the result independent of the thread's rounding and flushing modes.
uint64_t RoundMagnitude(const FloatFormat& format, double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value) & LowBits(63);
  const int field = static_cast<int>(bits >> 52) - 1023 + format.bias;
  const int lowest_field = LowestNormalExponentField(format);
  const int dropped = 52 - format.mantissa_bits + std::max(0, lowest_field - field);
  if (dropped > 53) return 0;
  const uint64_t significand = (bits & LowBits(52)) | uint64_t{1} << 52;
  const uint64_t rounded = (significand + LowBits(dropped - 1) + (significand >> dropped & 1)) >> dropped;
  // The significand's leading bit, and any carry out of it, add to the exponent.
  const int64_t exponent = int64_t{std::max(field, lowest_field) - 1} << format.mantissa_bits;
  return std::max<int64_t>(0, exponent + static_cast<int64_t>(rounded));
}

// Truncates, and saturates at the ends of an integer type. NaN becomes zero.
uint64_t SaturateToInteger(ElementType type, double value) {
  const uint64_t largest = LowBits(BitWidth(type) - (IsSigned(type) ? 1 : 0));
  const int64_t smallest = IsSigned(type) ? static_cast<int64_t>(~largest) : 0;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(largest)) return largest;
  if (value <= static_cast<double>(smallest)) return smallest;
  return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

std::shared_ptr<std::byte[]> Allocate(int64_t size) {
  RequireRoomFor(size);
  return {static_cast<std::byte*>(::operator new(size, kAlignment)),
          [](std::byte* data) { ::operator delete(data, kAlignment); }};
}

// The `index`th word of `width` bytes. Each case has a constant size, so none calls the C library.
uint64_t LoadWord(const std::byte* data, int width, int64_t index) {
  uint64_t bits = 0;
  data += index * width;
  if (width == 1) std::memcpy(&bits, data, 1);
  if (width == 2) std::memcpy(&bits, data, 2);
  if (width == 4) std::memcpy(&bits, data, 4);
  if (width == 8) std::memcpy(&bits, data, 8);
  return bits;
}

void StoreWord(std::byte* data, int width, int64_t index, uint64_t bits) {
  data += index * width;
  if (width == 1) std::memcpy(data, &bits, 1);
  if (width == 2) std::memcpy(data, &bits, 2);
  if (width == 4) std::memcpy(data, &bits, 4);
  if (width == 8) std::memcpy(data, &bits, 8);
}

}  // namespace

uint64_t EncodeFloat(ElementType type, double value) {
  if (type == ElementType::kF64) return std::bit_cast<uint64_t>(value);
  const FloatFormat& format = FormatOf(type);
  const Patterns patterns(format);
  const uint64_t sign = std::signbit(value) ? patterns.sign : 0;
  const bool is_nan = std::isnan(value) || (!format.has_sign && value <= 0);
  const uint64_t magnitude = is_nan || std::isinf(value) ? ~uint64_t{0} : RoundMagnitude(format, value);
  if (magnitude <= patterns.largest_finite) {
    return magnitude == 0 && format.specials == Specials::kNanIsNegativeZero ? 0 : sign | magnitude;
  }
  switch (format.specials) {
    case Specials::kIeee:
      return sign | patterns.top_exponent | (is_nan ? uint64_t{1} << (format.mantissa_bits - 1) : 0);
    case Specials::kNanIsAllOnes: return sign | patterns.all_ones;
    case Specials::kNanIsNegativeZero: return patterns.sign;
    case Specials::kFiniteOnly: break;
  }
  return is_nan ? patterns.sign : sign | patterns.largest_finite;
}

double DecodeFloat(ElementType type, uint64_t bits) {
  if (type == ElementType::kF64) return std::bit_cast<double>(bits);
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const FloatFormat& format = FormatOf(type);
  const Patterns patterns(format);
  const double sign = bits & patterns.sign ? -1 : 1;
  const uint64_t magnitude = bits & patterns.all_ones;
  if (format.specials == Specials::kNanIsNegativeZero && bits == patterns.sign) return kNan;
  if (magnitude > patterns.largest_finite) {
    const bool is_infinite = format.specials == Specials::kIeee && magnitude == patterns.top_exponent;
    return std::copysign(is_infinite ? std::numeric_limits<double>::infinity() : kNan, sign);
  }
  const int field = static_cast<int>(magnitude >> format.mantissa_bits);
  const bool is_normal = field >= LowestNormalExponentField(format);
  const uint64_t significand = (magnitude & LowBits(format.mantissa_bits)) | uint64_t{is_normal}
                                                                                 << format.mantissa_bits;
  const int exponent = (is_normal ? field : 1) - format.bias - format.mantissa_bits;
  return sign * static_cast<double>(significand) * std::bit_cast<double>(int64_t{exponent + 1023} << 52);
}

Literal::Literal(Shape shape) : shape_(std::move(shape)), data_(Allocate(shape_.byte_size())) {
  std::fill_n(data_.get(), shape_.byte_size(), std::byte{0});
}

Literal::Literal(Shape shape, absl::Span<const std::byte> bytes)
    : shape_(std::move(shape)), data_(Allocate(shape_.byte_size())) {
  CHECK_EQ(std::ssize(bytes), shape_.byte_size()) << shape_.ToString();
  std::copy(bytes.begin(), bytes.end(), data_.get());
}

Literal Literal::Sharing(Shape shape, std::shared_ptr<std::byte[]> data) {
  Literal literal;
  literal.shape_ = std::move(shape);
  literal.data_ = std::move(data);
  return literal;
}

Literal Literal::Scalar(ElementType type, double value) {
  Literal literal(Shape{type, {}});
  literal.SetDouble(0, value);
  return literal;
}

Literal Literal::ScalarFromBits(ElementType type, uint64_t bits) {
  Literal literal(Shape{type, {}});
  literal.SetBits(0, bits);
  return literal;
}

Literal Literal::Reshaped(Dimensions dimensions) const {
  return Reinterpreted({shape_.type, std::move(dimensions)});
}

Literal Literal::Reinterpreted(Shape shape) const {
  CHECK_EQ(shape.byte_size(), shape_.byte_size());
  return Sharing(std::move(shape), data_);
}

uint64_t Literal::GetBits(int64_t position) const {
  CHECK(shape_.type != ElementType::kC128);
  return LoadWord(data_.get(), ByteWidth(shape_.type), position);
}

int64_t Literal::GetInteger(int64_t position) const {
  const int unused_bits = IsSigned(shape_.type) ? 64 - BitWidth(shape_.type) : 0;
  return static_cast<int64_t>(GetBits(position) << unused_bits) >> unused_bits;
}

double Literal::GetDouble(int64_t position) const {
  if (IsFloat(shape_.type)) return DecodeFloat(shape_.type, GetBits(position));
  if (IsSigned(shape_.type)) return static_cast<double>(GetInteger(position));
  CHECK(!IsComplex(shape_.type));
  return static_cast<double>(GetBits(position));
}

std::complex<double> Literal::GetComplex(int64_t position) const {
  if (!IsComplex(shape_.type)) return GetDouble(position);
  const ElementType component = ComponentType(shape_.type);
  const int width = ByteWidth(component);
  return {DecodeFloat(component, LoadWord(data_.get(), width, 2 * position)),
          DecodeFloat(component, LoadWord(data_.get(), width, 2 * position + 1))};
}

void Literal::SetBits(int64_t position, uint64_t bits) {
  CHECK(shape_.type != ElementType::kC128);
  StoreWord(data_.get(), ByteWidth(shape_.type), position, bits & LowBits(BitWidth(shape_.type)));
}

void Literal::SetInteger(int64_t position, int64_t value) {
  if (IsFloat(shape_.type) || IsComplex(shape_.type)) return SetDouble(position, static_cast<double>(value));
  SetBits(position, value);
}

void Literal::SetDouble(int64_t position, double value) {
  if (IsComplex(shape_.type)) return SetComplex(position, value);
  if (IsFloat(shape_.type)) return SetBits(position, EncodeFloat(shape_.type, value));
  SetBits(position, IsInteger(shape_.type) ? SaturateToInteger(shape_.type, value) : value != 0);
}

void Literal::SetComplex(int64_t position, std::complex<double> value) {
  if (!IsComplex(shape_.type)) return SetDouble(position, value.real());
  const ElementType component = ComponentType(shape_.type);
  const int width = ByteWidth(component);
  StoreWord(data_.get(), width, 2 * position, EncodeFloat(component, value.real()));
  StoreWord(data_.get(), width, 2 * position + 1, EncodeFloat(component, value.imag()));
}

bool Literal::IsSplat() const {
  const absl::Span<const std::byte> all = bytes();
  const size_t width = ByteWidth(shape_.type);
  return !all.empty() && std::memcmp(all.data(), all.data() + width, all.size() - width) == 0;
}

// All of a small literal, since thousands of them may differ in one element each, and parts of a large one.
size_t Literal::HashOfSamples() const {
  constexpr size_t kSampleBytes = 1024, kSampleCount = 64;
  const std::string_view all(reinterpret_cast<const char*>(data_.get()), shape_.byte_size());
  const size_t step = std::max(kSampleBytes, all.size() / kSampleCount);
  size_t hash = 0;
  for (size_t start = 0; start < all.size(); start += step) {
    hash = absl::HashOf(hash, all.substr(start, kSampleBytes));
  }
  return hash;
}

bool Literal::operator==(const Literal& other) const {
  if (shape_ != other.shape_) return false;
  const size_t size = shape_.byte_size();
  return size == 0 || data_ == other.data_ || std::memcmp(data_.get(), other.data_.get(), size) == 0;
}

}  // namespace kiln
