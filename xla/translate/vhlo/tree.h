// A program as its bytecode states it: types, attributes and operations, which nothing has verified yet.
//
// Equal types and attributes are stored once, so a few bytes can stand for a great many. Each has a `weight`,
// which is roughly the bytes that it takes when written out in full.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/literal.h"

namespace kiln::vhlo {

// Weights stop here, so that their sums cannot overflow.
inline constexpr int64_t kMaxWeight = int64_t{1} << 60;

struct Type {
  enum class Kind : uint8_t {
    kUnsupported,
    kElement,
    kArray,  // Or a token.
    kTuple,
  };
  struct Member {
    const Type* type;
    int64_t first_array;  // Among those of the tuple, depth first.
  };

  Kind kind = Kind::kUnsupported;
  absl::Status problem;  // Why no value can have this type.
  Shape shape;           // Of an element, that of a scalar.
  std::vector<Member> members;
  int64_t array_count = 1;
  int64_t weight = 0;
  int depth = 0;
};

// One that is absent or of another kind reads as zero or empty, which is the default in older versions of
// VHLO, and otherwise something that the verifier rejects.
struct Attribute {
  enum class Kind : uint8_t {
    kAbsent,
    kIgnored,
    kNumber,  // Or an enumeration.
    kString,  // Or a reference to a symbol.
    kTensor,
    kType,
    kArray,  // Or one of Shardy's attributes, as the list of its fields.
    kDictionary,
  };

  explicit operator bool() const { return kind != Kind::kAbsent; }
  const Attribute& operator[](size_t position) const;  // In an array.
  const Attribute& Get(std::string_view name) const;   // In a dictionary.

  int64_t Integer() const;
  std::string_view String() const { return kind == Kind::kString ? bytes : ""; }
  // Of a tensor or an array, for lists of one or two numbers a dimension. Stops soon after the longest of
  // those.
  Dimensions Integers() const;
  // Of a number or a tensor. A splat is a scalar, unless it is expanded.
  absl::StatusOr<Literal> StoredLiteral() const;
  absl::StatusOr<Literal> ExpandedLiteral() const;

  Kind kind = Kind::kAbsent;
  int depth = 0;
  int64_t weight = sizeof(int64_t);
  const Type* type = nullptr;
  uint64_t bits = 0;
  std::string_view bytes;  // Still in the bytecode. A splat has one element, and a boolean takes a bit.
  std::vector<const Attribute*> elements;
  std::vector<std::string_view> names;            // Of a dictionary's elements, in ascending order.
  mutable std::unique_ptr<const Literal> stored;  // Made once, and shared by every use.
};

// Typed access to one dictionary, or to an operation's two.
class NamedAttributes {
 public:
  NamedAttributes() = default;
  explicit NamedAttributes(const Attribute& first, const Attribute* second = nullptr)
      : first_(&first), second_(second) {}

  const Attribute& Get(std::string_view name) const;
  int64_t Integer(std::string_view name) const { return Get(name).Integer(); }
  bool Flag(std::string_view name) const { return Integer(name) != 0; }
  Dimensions Integers(std::string_view name) const { return Get(name).Integers(); }
  std::string_view String(std::string_view name) const { return Get(name).String(); }
  const std::vector<const Attribute*>& Array(std::string_view name) const { return Get(name).elements; }
  std::optional<ElementType> Type(std::string_view name) const;
  NamedAttributes Dictionary(std::string_view name) const { return NamedAttributes(Get(name)); }
  int64_t weight() const;

 private:
  const Attribute *first_ = nullptr, *second_ = nullptr;
};

struct Operation;

// A result of an operation, or an argument of a region.
struct Variable {
  bool is_constant() const;

  const Type* type;
  const Operation* source;  // Null for an argument.
};
using Variables = absl::InlinedVector<const Variable*, 2>;

struct Region {
  Variables arguments;
  std::vector<const Operation*> operations;
};

struct Operation : NamedAttributes {
  bool is_constant() const { return name == "constant" && operands.empty() && regions.empty(); }
  bool is_function() const { return name == "func" && regions.size() == 1; }
  // The elements of an operand that is a constant, as Attribute::Integers gives them.
  std::optional<Dimensions> ConstantOperand(size_t position) const;

  std::string_view name;  // Without the version and, for VHLO, the dialect: "dot_general", "sdy.reshard".
  uint64_t location = 0;  // For Program::Locate.
  Variables operands, results;
  std::vector<Region> regions;
};

inline bool Variable::is_constant() const { return source != nullptr && source->is_constant(); }

}  // namespace kiln::vhlo
