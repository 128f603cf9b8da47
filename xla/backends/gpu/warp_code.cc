#include "xla/backends/gpu/warp_code.h"

#include <numbers>

#include "xla/codegen/elements.h"
#include "xla/codegen/math/functions.h"

namespace kiln::gpu {

WarpCode::WarpCode(llvm::IRBuilder<>& builder, Dialect& dialect, const ElementFeatures& features,
                   int warp_size)
    : builder_(builder),
      dialect_(dialect),
      flow_(&builder),
      emitter_{builder, features},
      warp_size_(warp_size),
      thread_(Of(dialect.ThreadNumber())) {}

Expr WarpCode::Exp(Expr x) {
  llvm::Value* const power = dialect_.PowerOfTwo((x * std::numbers::log2e).value());
  return power ? Of(power) : math::Exp(x);
}

void WarpCode::If(Expr condition, absl::FunctionRef<void()> body) {
  LlvmValues none;
  flow_.If(condition.value(), none, body);
}

llvm::Value* WarpCode::Advance(llvm::Value* address, Expr count, int64_t unit_bytes) {
  return builder_.CreatePtrAdd(address, (ToInteger(count, 64) * unit_bytes).value());
}

Expr WarpCode::Load(ElementType type, llvm::Value* address) {
  llvm::Type* const stored = MemoryType(builder_.getContext(), type, 1);
  return Of(FromMemory(builder_, emitter_.features, type, builder_.CreateLoad(stored, address)));
}

void WarpCode::Store(ElementType type, llvm::Value* address, Expr value) {
  builder_.CreateStore(Factor(value, type), address);
}

llvm::Value* WarpCode::Factor(Expr value, ElementType type) {
  if (type == ElementType::kF32) return value.value();
  if (llvm::Value* const bits = type == ElementType::kBF16 ? dialect_.ToBfloat(value.value()) : nullptr) {
    return bits;
  }
  return ToMemory(builder_, emitter_.features, type,
                  EmitElementwise(builder_, emitter_.features, Opcode::kConvert, {}, ElementType::kF32, type,
                                  {value.value()}));
}

LlvmValues WarpCode::LoadFactors(llvm::Value* address, int64_t count, ElementType stored, ElementType type) {
  llvm::Type* const run = llvm::FixedVectorType::get(MemoryType(builder_.getContext(), stored, 1), count);
  llvm::Value* const vector =
      builder_.CreateAlignedLoad(run, address, llvm::Align(count * ByteWidth(stored)));
  LlvmValues factors;
  for (int64_t i = 0; i < count; ++i) {
    llvm::Value* const element = builder_.CreateExtractElement(vector, i);
    factors.push_back(stored == type
                          ? element
                          : Factor(Of(FromMemory(builder_, emitter_.features, stored, element)), type));
  }
  return factors;
}

Expr WarpCode::Row(int number) const {
  return warp_size_ == 32 ? ((thread_ >> 2) & 7) + 8 * number : thread_ & 15;
}

Expr WarpCode::quarter() const { return (warp_size_ == 32 ? thread_ : thread_ >> 4) & 3; }

Expr WarpCode::Column(int number) const {
  return warp_size_ == 32 ? quarter() * 2 + (number / 2 * 8 + number % 2) : quarter() * 4 + number;
}

Tile WarpCode::Zeros() const {
  llvm::Value* const zero = Float(0).value();
  return Tile(tile_rows(), {zero, zero, zero, zero});
}

Expr WarpCode::AcrossRow(Expr value, absl::FunctionRef<Expr(Expr, Expr)> combine) {
  for (const int step : {1, 2}) {
    const Expr lane = thread_ ^ (warp_size_ == 32 ? step : 16 * step);
    value = combine(value, FloatFromBits(Of(dialect_.Shuffle(Bits(value).value(), lane.value()))));
  }
  return value;
}

Tile WarpCode::Map(Tile tile, absl::FunctionRef<Expr(Expr)> function) const {
  for (auto& row : tile) {
    for (llvm::Value*& element : row) element = function(Of(element)).value();
  }
  return tile;
}

void WarpCode::Multiply(ElementType type, const Tile& a, const Tile& b, Tile& sums, bool is_precise) {
  if (type != ElementType::kF32 || warp_size_ == 64 || !is_precise) {
    return MultiplyAsHardwareDoes(type, a, b, sums);
  }
  // Three TF32 products of the factors' high and low parts. Infinities and NaNs go only into the last.
  const auto finite_high = [](Expr x) { return Select(x - x == 0, FloatFromBits(Bits(x) & ~0x1fff), 0); };
  const auto low = [&](Expr x) { return Select(x - x == 0, x - finite_high(x), 0); };
  const auto high = [&](Expr x) { return x - low(x); };
  Tile product = Zeros();
  MultiplyAsHardwareDoes(type, Map(a, low), Map(b, finite_high), product);
  MultiplyAsHardwareDoes(type, Map(a, finite_high), Map(b, low), product);
  MultiplyAsHardwareDoes(type, Map(a, high), Map(b, high), product);
  // The instruction rounds its sums towards zero, so it must not carry a long one.
  for (size_t row = 0; row < sums.size(); ++row) {
    for (int i = 0; i < 4; ++i) sums[row][i] = builder_.CreateFAdd(sums[row][i], product[row][i]);
  }
}

void WarpCode::MultiplyAsHardwareDoes(ElementType type, const Tile& a, const Tile& b, Tile& sums) {
  const bool is_wide = type == ElementType::kF32;
  if (warp_size_ == 64) {
    // With the factors exchanged, the result has the layout of a factor.
    LlvmValues c(sums[0].begin(), sums[0].end());
    for (int i = 0, count = is_wide ? 1 : 4; i < 4; i += count) {
      c = dialect_.MultiplyMatrices(type, {&b[0][i], &b[0][i] + count}, {&a[0][i], &a[0][i] + count}, c);
    }
    std::ranges::copy(c, sums[0].begin());
    return;
  }
  for (const int half : {0, 1}) {
    const std::array<llvm::Value**, 4> places = {&sums[0][2 * half], &sums[0][2 * half + 1],
                                                 &sums[1][2 * half], &sums[1][2 * half + 1]};
    LlvmValues c = {*places[0], *places[1], *places[2], *places[3]};
    if (is_wide) {
      for (const int i : {0, 2}) {
        c = dialect_.MultiplyMatrices(type, {a[0][i], a[1][i], a[0][i + 1], a[1][i + 1]},
                                      {b[half][i], b[half][i + 1]}, c);
      }
    } else {
      c = dialect_.MultiplyMatrices(type,
                                    {a[0][0], a[0][1], a[1][0], a[1][1], a[0][2], a[0][3], a[1][2], a[1][3]},
                                    {b[half].begin(), b[half].end()}, c);
    }
    for (int i = 0; i < 4; ++i) *places[i] = c[i];
  }
}

}  // namespace kiln::gpu
