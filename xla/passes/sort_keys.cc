#include "xla/passes/sort_keys.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/pattern.h"

namespace kiln {
namespace {

using enum Opcode;
using enum Comparison::Direction;

// Numbers the values of a comparator (a0, b0, a1, b1, ...) so that f(a) and f(b) get the same number.
class ComparatorAnalysis {
 public:
  explicit ComparatorAnalysis(const Computation& comparator) {
    using Signature = std::pair<size_t, Values>;
    absl::flat_hash_map<Signature, Instruction*> first_with;
    for (const std::unique_ptr<Instruction>& instruction : comparator.instructions) {
      Facts facts = {instruction.get()};
      if (instruction->opcode == kParameter) {
        const int64_t number = instruction->get<Axis>().value;
        facts = {comparator.parameters[number / 2 * 2], number % 2 == 0 ? kFromA : kFromB};
      } else {
        Signature signature = {HashOperation(*instruction), {}};
        for (Value operand : instruction->operands) {
          signature.second.push_back(Representative(operand));
          facts.sources |= SourcesOf(operand);
        }
        Instruction* first = first_with.try_emplace(std::move(signature), instruction.get()).first->second;
        if (SameOperation(*first, *instruction)) facts.representative = first;
      }
      facts_[instruction.get()] = facts;
    }
  }

  // The key by which `value` is a strict comparison.
  std::optional<SortKey> KeyOf(Value value) const {
    if (!IsComparisonOfTwins(value)) return std::nullopt;
    const auto [direction, total_order] = value->get<Comparison>();
    if (direction != kLt && direction != kGt) return std::nullopt;
    const bool is_swapped = SourcesOf(value->operands[0]) == kFromB;
    return SortKey{value->operands[is_swapped], (direction == kGt) != is_swapped, total_order};
  }

  // Whether `test` holds (kEq) or fails (kNe) exactly when the strict comparison `before` is a tie.
  bool TestsForTie(Value test, Comparison::Direction direction, Value before) const {
    const std::optional<SortKey> key = KeyOf(before);
    return key && IsComparisonOfTwins(test) && test->get<Comparison>().direction == direction &&
           Representative(test->operands[0]) == Representative(key->value) &&
           (!IsFloat(key->value.type()) || test->get<Comparison>().total_order == key->total_order);
  }

 private:
  static constexpr int kFromA = 1, kFromB = 2;
  struct Facts {
    Instruction* representative;
    int sources = 0;
  };

  Value Representative(Value value) const {
    return {facts_.at(value.instruction).representative, value.index};
  }
  int SourcesOf(Value value) const { return facts_.at(value.instruction).sources; }

  bool IsComparisonOfTwins(Value value) const {
    if (value->opcode != kCompare) return false;
    const Value lhs = value->operands[0], rhs = value->operands[1];
    return !IsComplex(lhs.type()) && Representative(lhs) == Representative(rhs) && SourcesOf(lhs) != 0 &&
           SourcesOf(rhs) != 0 && SourcesOf(lhs) + SourcesOf(rhs) == kFromA + kFromB;
  }

  absl::flat_hash_map<const Instruction*, Facts> facts_;
};

Value Bits(Builder& builder, const Shape& shape, uint64_t bits) {
  return builder.Broadcast(builder.Constant(Literal::ScalarFromBits(shape.type, bits)), shape.dimensions);
}

// The bits of a float with a negative zero where its NaN should be would not sort as it compares.
ElementType OrderedType(ElementType type) {
  return IsFloat(type) && FormatOf(type).specials == FloatFormat::Specials::kNanIsNegativeZero
             ? ElementType::kF32
             : type;
}

int KeyWidth(const SortKey& key) { return BitWidth(OrderedType(key.value.type())); }

// An unsigned number of KeyWidth(key) bits.
Value Ordinal(Builder& builder, const SortKey& key) {
  const ElementType type = OrderedType(key.value.type());
  const int width = BitWidth(type);
  const uint64_t sign = uint64_t{1} << (width - 1), all = sign + (sign - 1),
                 reversal = key.descending ? all : 0;
  const Shape word = key.value.shape().WithType(IntegerType(std::max(width, 32), /*is_signed=*/false));
  Value bits = builder.Convert(key.value, type);
  if (type != ElementType::kPred) {
    bits = builder.BitcastConvert(bits, IntegerType(width, /*is_signed=*/false));
  }
  bits = builder.Convert(bits, word.type);

  if (!IsFloat(type) || !FormatOf(type).has_sign) {
    const uint64_t flips = (IsSigned(type) ? sign : 0) ^ reversal;
    return flips == 0 ? bits : builder.Binary(kXor, bits, Bits(builder, word, flips));
  }
  const Value signs = Bits(builder, word, sign);
  if (!key.total_order) {
    bits = builder.Select(builder.Compare(kEq, bits, signs), Bits(builder, word, 0), bits);
  }
  const Value is_negative = builder.Compare(kGe, bits, signs);
  return builder.Binary(
      kXor, bits,
      builder.Select(is_negative, Bits(builder, word, all ^ reversal), Bits(builder, word, sign ^ reversal)));
}

}  // namespace

std::optional<std::vector<SortKey>> FindSortKeys(const Computation& comparator) {
  using pattern::AnyOrder;
  using pattern::Either;
  using pattern::Match;
  using pattern::Where;
  const ComparatorAnalysis analysis(comparator);
  Value rest = comparator.results[0], before;
  const auto tie = [&](Comparison::Direction direction) {
    return Where([&, direction](Value test) { return analysis.TestsForTie(test, direction, before); });
  };
  const auto choice = [&](int position, Comparison::Direction direction) {
    return Where([&, position, direction](Value select) {
      if (select->opcode != kSelect) return false;
      before = select->operands[position];
      rest = select->operands[3 - position];
      return Match(select->operands[0], tie(direction));
    });
  };
  // before || (tie && rest), tie ? rest : before, or !tie ? before : rest
  const auto link =
      Either(AnyOrder(kOr, &before, AnyOrder(kAnd, tie(kEq), &rest)), choice(2, kEq), choice(1, kNe));

  std::vector<SortKey> keys;
  Value chain = rest;
  for (; Match(chain, link); chain = rest) keys.push_back(*analysis.KeyOf(before));
  const std::optional<SortKey> last = analysis.KeyOf(chain);
  if (!last) return std::nullopt;
  keys.push_back(*last);
  return keys;
}

Values PackSortKeys(Builder& builder, absl::Span<const SortKey> keys) {
  Values words;
  int width = 0;
  for (const SortKey& key : keys) {
    const Value ordinal = Ordinal(builder, key);
    if (words.empty() || width + KeyWidth(key) > 64) {
      words.push_back(ordinal);
      width = KeyWidth(key);
      continue;
    }
    width += KeyWidth(key);
    const Shape word = ordinal.shape().WithType(width <= 32 ? ElementType::kU32 : ElementType::kU64);
    const Value shifted = builder.Binary(kShiftLeft, builder.Convert(words.back(), word.type),
                                         Bits(builder, word, KeyWidth(key)));
    words.back() = builder.Binary(kOr, shifted, builder.Convert(ordinal, word.type));
  }
  return words;
}

}  // namespace kiln
