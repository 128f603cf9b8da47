// The expressions of the kernel IR: a DAG of scalar operations over loop variables.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "xla/base/literal.h"
#include "xla/hlo/attributes.h"
#include "xla/hlo/opcode.h"

namespace kiln {

struct Node;
using Nodes = absl::InlinedVector<const Node*, 3>;
using NodeSpan = absl::Span<const Node* const>;

using ArrayId = int;

// Variables are numbered. The loops of a stage come first, then the coordinates of a kernel's tile, then
// whatever a target's schedule adds.
using VariableSet = uint64_t;
inline constexpr int kMaxLoops = 48;
inline constexpr int kMaxTileAxes = 8;
inline constexpr int kFirstTileVariable = kMaxLoops;
inline constexpr int kFirstScheduleVariable = kFirstTileVariable + kMaxTileAxes;
constexpr VariableSet Only(int variable) { return VariableSet{1} << variable; }

// Both ends are included.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  bool Within(int64_t first, int64_t last) const { return low >= first && high <= last; }
  bool operator==(const Range&) const = default;
};

// An integer of unbounded width: a constant plus multiples of atoms. Equal sums compare equal.
class Index {
 public:
  struct Term {
    const Node* atom;
    int64_t coefficient;
    bool operator==(const Term&) const = default;
  };

  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Index(const Node* atom, int64_t coefficient = 1) : terms_{{atom, coefficient}} {}

  absl::Span<const Term> terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  bool is_affine() const;  // Every atom is a variable.
  Range range() const;
  VariableSet variables() const;
  // The variables that occur inside atoms, and so have no one stride.
  VariableSet irregular_variables() const;
  int64_t Stride(int variable) const;  // The coefficient of the variable itself.
  Index Without(int variable) const;   // Less the term of the variable itself.

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index index, int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  Index& operator+=(const Index& other) { return *this = *this + other; }
  bool operator==(const Index&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Index& index) {
    for (const Term& term : index.terms_) hash = Hash::combine(std::move(hash), term.atom, term.coefficient);
    return Hash::combine(std::move(hash), index.constant_, index.terms_.size());
  }

 private:
  absl::InlinedVector<Term, 3> terms_;  // Variables by number, then other atoms by age.
  int64_t constant_ = 0;
};
using Indices = absl::InlinedVector<Index, 4>;
Indices Sum(Indices a, const Indices& b);  // Coordinate by coordinate.

// Nodes are immutable and unique within their NodeGraph, so equal expressions are one pointer.
struct Node {
  enum class Kind : uint8_t {
    // The atoms of indices, each within `range`.
    kVariable,   // Variable `number`.
    kQuotient,   // `index` / `number`, rounded down. `detail` counts the divisions in it.
    kRemainder,  // `index` modulo `number`, never negative. Likewise.
    kIndexOf,    // The value of the integer operand.

    // Elements of `type`.
    kConstant,    // The bits in `number` and, for c128, `detail`.
    kArgument,    // Argument `number` of a combiner.
    kIndexValue,  // `index` as an integer.
    kInRange,     // Whether 0 <= `index` < `number`.
    // Element `index` of array `number`; undefined where the operand, if any, is false. A load, and a store,
    // may take the elements as another type of their width.
    kLoad,
    kElementwise,  // `opcode` of the operands, with its attributes in `number` and `detail`.
  };

  Kind kind;
  ElementType type = ElementType::kS64;
  Opcode opcode = Opcode::kParameter;
  int64_t number = 0;
  int64_t detail = 0;
  Range range;
  Index index;
  Nodes operands;

  // Filled in by the graph.
  VariableSet variables = 0;
  int age = 0;

  bool Is(Opcode elementwise) const { return kind == Kind::kElementwise && opcode == elementwise; }
  ArrayId array() const { return static_cast<ArrayId>(number); }
  const Node* guard() const { return operands.empty() ? nullptr : operands[0]; }
  Literal literal() const;
  Attributes attributes() const;
};

// About how many simple vector instructions an elementwise operation on `type` takes.
int ElementwiseCost(Opcode opcode, ElementType type);

}  // namespace kiln
