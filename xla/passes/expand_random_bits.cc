// The generators are those of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011). The state
// is a 64-bit key and a counter. How counters map to elements follows XLA, so that the bits are the same.
#include "xla/passes/expand_random_bits.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

class Generator {
 public:
  Generator(Builder& builder, Value state) : builder_(builder), state_(state) {}

  // Each gives the next state, and an array of u32 or u64.
  std::pair<Value, Value> ThreeFry(const Shape& shape);
  std::pair<Value, Value> Philox(const Shape& shape);

  std::array<Value, 2> Encrypt(std::array<Value, 2> key, std::array<Value, 2> block);  // Needs no state.

 private:
  Value Word(int64_t position) {
    return builder_.Reshape(builder_.SliceAlong(state_, 0, position, position + 1), {});
  }
  Value State(ValueSpan words) { return Interleave(words, 0); }

  // `rhs` may be a scalar.
  Value Apply(Opcode opcode, Value lhs, Value rhs) {
    return builder_.Binary(opcode, lhs,
                           rhs.shape().rank() == 0 ? builder_.Broadcast(rhs, lhs.dimensions()) : rhs);
  }
  Value Apply(Opcode opcode, Value lhs, uint64_t rhs) {
    return Apply(opcode, lhs, builder_.Constant(Literal::ScalarFromBits(lhs.type(), rhs)));
  }

  Value Low(Value word) { return builder_.Convert(word, kU32); }
  Value High(Value word) { return Low(Apply(kShiftRightLogical, word, 32)); }
  Value Join(Value low, Value high) {
    return Apply(kOr, builder_.Convert(low, kU64), Apply(kShiftLeft, builder_.Convert(high, kU64), 32));
  }

  // Stacks `parts` along a new dimension.
  Value Interleave(ValueSpan parts, int64_t dimension) {
    Dimensions sizes = parts[0].dimensions();
    sizes.insert(sizes.begin() + dimension, 1);
    Values columns;
    for (const Value part : parts) columns.push_back(builder_.Reshape(part, sizes));
    return builder_.Concatenate(columns, dimension);
  }

  // The low and high word of a 128-bit counter plus `offsets`.
  std::array<Value, 2> Advance(Value low, Value high, Value offsets) {
    const Value sum = Apply(kAdd, offsets, low);
    return {sum,
            Apply(kAdd, builder_.Convert(builder_.Compare(Comparison::Direction::kLt, sum, offsets), kU64),
                  high)};
  }

  std::array<Value, 2> ThreeFryBlocks(int64_t count);

  Builder& builder_;
  Value state_;
};

std::array<Value, 2> Generator::ThreeFryBlocks(int64_t count) {
  const Value counters = Apply(kAdd, builder_.Iota({kU64, {count}}, 0), Word(1));
  return Encrypt({Low(Word(0)), High(Word(0))}, {Low(counters), High(counters)});
}

std::array<Value, 2> Generator::Encrypt(std::array<Value, 2> key, std::array<Value, 2> block) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kParity = 0x1BD11BDA;
  std::array<Value, 3> keys = {key[0], key[1]};
  keys[2] = Apply(kXor, Apply(kXor, keys[0], keys[1]), kParity);

  Value x = Apply(kAdd, block[0], keys[0]), y = Apply(kAdd, block[1], keys[1]);
  for (int round = 0; round < 20; ++round) {
    const int rotation = kRotations[round % 8];
    x = Apply(kAdd, x, y);
    y = Apply(kXor, x,
              Apply(kOr, Apply(kShiftLeft, y, rotation), Apply(kShiftRightLogical, y, 32 - rotation)));
    if (round % 4 == 3) {
      const int injection = round / 4 + 1;
      x = Apply(kAdd, x, keys[injection % 3]);
      y = Apply(kAdd, y, Apply(kAdd, keys[(injection + 1) % 3], injection));
    }
  }
  return {x, y};
}

std::pair<Value, Value> Generator::ThreeFry(const Shape& shape) {
  auto state_after = [&](int64_t blocks) {
    Values words = {Word(0), Apply(kAdd, Word(1), blocks)};
    if (state_.dimensions()[0] == 3) words.push_back(Word(2));
    return State(words);
  };
  if (shape.type == kU64) {
    const auto [low, high] = ThreeFryBlocks(shape.element_count());
    return {state_after(shape.element_count()), builder_.Reshape(Join(low, high), shape.dimensions)};
  }

  // A block's two words are neighbours along the first dimension of even size, or else along the longest.
  Dimensions sizes = shape.rank() == 0 ? Dimensions{1} : shape.dimensions;
  auto paired = std::ranges::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  if (paired == sizes.end()) paired = std::ranges::max_element(sizes);
  const int64_t dimension = paired - sizes.begin(), size = *paired;
  *paired = CeilDivide(size, 2);
  const int64_t blocks = Product(sizes);
  const auto [x, y] = ThreeFryBlocks(blocks);
  const Value pairs = Interleave({builder_.Reshape(x, sizes), builder_.Reshape(y, sizes)}, dimension + 1);
  *paired *= 2;
  const Value bits = builder_.SliceAlong(builder_.Reshape(pairs, sizes), dimension, 0, size);
  return {state_after(blocks), builder_.Reshape(bits, shape.dimensions)};
}

std::pair<Value, Value> Generator::Philox(const Shape& shape) {
  constexpr uint32_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
  constexpr uint32_t kKeySteps[] = {0x9E3779B9, 0xBB67AE85};
  // In a state of two words, the key doubles as the counter's high word.
  const bool has_high_word = state_.dimensions()[0] == 3;
  const Value low = Word(1), high = Word(has_high_word ? 2 : 0);
  const int64_t count = shape.element_count(), blocks = CeilDivide(count, 128 / BitWidth(shape.type));

  const std::array<Value, 2> counters = Advance(low, high, builder_.Iota({kU64, {blocks}}, 0));
  Values x = {Low(counters[0]), High(counters[0]), Low(counters[1]), High(counters[1])};
  std::array<Value, 2> key = {Low(Word(0)), High(Word(0))};
  for (int round = 0; round < 10; ++round) {
    const Value first = Apply(kMultiply, builder_.Convert(x[0], kU64), kMultipliers[0]);
    const Value second = Apply(kMultiply, builder_.Convert(x[2], kU64), kMultipliers[1]);
    x = {Apply(kXor, Apply(kXor, High(second), x[1]), key[0]), Low(second),
         Apply(kXor, Apply(kXor, High(first), x[3]), key[1]), Low(first)};
    key = {Apply(kAdd, key[0], kKeySteps[0]), Apply(kAdd, key[1], kKeySteps[1])};
  }
  if (shape.type == kU64) x = {Join(x[0], x[1]), Join(x[2], x[3])};
  const Value stream = builder_.Reshape(Interleave(x, 1), {blocks * std::ssize(x)});

  const std::array<Value, 2> next =
      Advance(low, high, builder_.Constant(Literal::ScalarFromBits(kU64, blocks)));
  Values words = {Word(0), next[0]};
  if (has_high_word) words.push_back(next[1]);
  return {State(words), builder_.Reshape(builder_.SliceAlong(stream, 0, 0, count), shape.dimensions)};
}

}  // namespace

std::array<Value, 2> ThreeFry2x32(Builder& builder, std::array<Value, 2> key, std::array<Value, 2> block) {
  return Generator(builder, {}).Encrypt(key, block);
}

absl::StatusOr<bool> ExpandRandomBits(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != kRngBitGenerator) return std::nullopt;
    const Shape& shape = instruction.shapes[1];
    const int width = BitWidth(shape.type);
    // A narrow element is the low part of a 32-bit one.
    const Shape words = shape.WithType(width == 64 ? kU64 : kU32);
    Generator generator(builder, instruction.operands[0]);
    const auto [state, bits] = instruction.get<RngAlgorithm>() == RngAlgorithm::kThreeFry
                                   ? generator.ThreeFry(words)
                                   : generator.Philox(words);
    return Values{state, builder.BitcastConvert(
                             builder.Convert(bits, IntegerType(width, /*is_signed=*/false)), shape.type)};
  });
}

}  // namespace kiln
