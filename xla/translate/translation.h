// What the rules that translate operations work with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/budget.h"
#include "xla/base/status.h"
#include "xla/hlo/builder.h"
#include "xla/translate/vhlo/tree.h"

namespace kiln {

// One operation on its way into the IR. What it adds is not checked: the verifier runs afterwards.
struct Translation {
  Builder& builder;
  Budget& budget;  // Has paid for one copy of the operation's attributes and regions.
  const vhlo::Operation& source;
  const Module& module;      // Has only its counts of devices yet.
  int64_t only_device = -1;  // That is to run it for all the others.
  int64_t region_cost = 0;   // Of another copy of the draft's regions.
  Instruction draft;         // Has the operands, result shapes and regions, with tuples flattened.

  // Adds the draft as this operation.
  Values Finish(Opcode opcode, Attributes attributes = {});
  // Adds a helper with one result.
  Value Add(Opcode opcode, Shape shape, Values operands, Attributes attributes = {});
  Value Convert(Value operand, ElementType type);
  // For rules that look at operands or results before the verifier has counted them.
  absl::Status Expect(size_t operands, size_t results) const;

  // An attribute of a plain operation, which is a constant operand of its dynamic twin.
  absl::StatusOr<Dimensions> StaticIntegers(std::string_view name, size_t operand) const;
  // Drops the operands that give the shape of a dynamic operation, which is known.
  void KeepOperands(size_t count);
  // A combiner may work in a wider type than its inputs have. Converts a run of operands to the results'
  // types.
  void Promote(size_t first);

  // The entry of `values` that the enumeration `name` selects, if VHLO numbers them from `first`.
  template <typename Enumeration>
  absl::StatusOr<Enumeration> Choose(std::string_view name, std::initializer_list<Enumeration> values,
                                     int64_t first = 0) const {
    const uint64_t position = static_cast<uint64_t>(source.Integer(name)) - first;
    KILN_REQUIRE(position < values.size(), "its ", name, " is unknown");
    return values.begin()[position];
  }
};

// For operations that do nothing on one device, and those whose results may be or must be zero there.
absl::StatusOr<Values> TranslateAsIdentity(Translation& translation);
absl::StatusOr<Values> TranslateAsZeros(Translation& translation);

}  // namespace kiln
