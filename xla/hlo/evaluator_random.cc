// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
// Counters map to elements as they do in XLA, and an element of fewer than 32 bits is the low part of a word.
#include <algorithm>
#include <bit>

#include "absl/numeric/int128.h"
#include "xla/base/arithmetic.h"
#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

uint64_t ThreeFry(uint64_t key, uint64_t counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint32_t low = key, high = key >> 32, keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
  uint32_t x = counter + low, y = (counter >> 32) + high;
  for (int round = 1; round <= 20; ++round) {
    x += y;
    y = std::rotl(y, kRotations[(round - 1) % 8]) ^ x;
    if (round % 4 != 0) continue;
    x += keys[round / 4 % 3];
    y += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return uint64_t{y} << 32 | x;
}

absl::uint128 Philox(uint64_t key, absl::uint128 counter) {
  uint32_t keys[] = {static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)};
  for (int round = 0; round < 10; ++round, keys[0] += 0x9E3779B9, keys[1] += 0xBB67AE85) {
    const auto half = [](uint64_t multiplied, uint64_t multiplier, uint64_t other, uint32_t round_key) {
      return std::rotl(static_cast<uint32_t>(multiplied) * multiplier, 32) ^ (other >> 32) ^ round_key;
    };
    const uint64_t low = absl::Uint128Low64(counter), high = absl::Uint128High64(counter);
    counter = absl::MakeUint128(half(low, 0xD2511F53, high, keys[1]), half(high, 0xCD9E8D57, low, keys[0]));
  }
  return counter;
}

void FillByThreeFry(Literal& state, Literal& bits) {
  Dimensions sizes = bits.shape().rank() == 0 ? Dimensions{1} : bits.shape().dimensions;
  // A block's two words are neighbours along the first dimension of even size, or else along the longest.
  auto paired = std::ranges::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  if (paired == sizes.end()) paired = std::ranges::max_element(sizes);
  const int64_t axis = paired - sizes.begin(), per_block = BitWidth(bits.shape().type) == 64 ? 1 : 2;
  Dimensions blocks = sizes;
  blocks[axis] = CeilDivide(sizes[axis], per_block);
  const Dimensions strides = RowMajorStrides(blocks);
  ForEachIndex(sizes, [&](const Dimensions& index, int64_t position) {
    uint64_t counter = state.GetBits(1);
    for (int64_t i = 0; i < std::ssize(index); ++i)
      counter += index[i] / (i == axis ? per_block : 1) * strides[i];
    bits.SetBits(position, ThreeFry(state.GetBits(0), counter) >> (index[axis] % per_block * 32));
  });
  state.SetBits(1, state.GetBits(1) + Product(blocks));
}

void FillByPhilox(Literal& state, Literal& bits) {
  // In a state of two words, the key doubles as the counter's high word.
  const bool has_high_word = state.shape().element_count() == 3;
  absl::uint128 counter = absl::MakeUint128(state.GetBits(has_high_word ? 2 : 0), state.GetBits(1));
  const int width = std::max(BitWidth(bits.shape().type), 32);
  absl::uint128 block = 0;
  for (int64_t position = 0, count = bits.shape().element_count(); position < count; ++position) {
    block = position % (128 / width) == 0 ? Philox(state.GetBits(0), counter++) : block >> width;
    bits.SetBits(position, absl::Uint128Low64(block));
  }
  state.SetBits(1, absl::Uint128Low64(counter));
  if (has_high_word) state.SetBits(2, absl::Uint128High64(counter));
}

}  // namespace

Literals EvaluateRandomBits(const Instruction& instruction, const Literal& state) {
  Literal next(state.shape(), state.bytes()), bits(instruction.shapes[1]);
  (instruction.get<RngAlgorithm>() == RngAlgorithm::kThreeFry ? FillByThreeFry : FillByPhilox)(next, bits);
  return {next, bits};
}

}  // namespace kiln::evaluator
