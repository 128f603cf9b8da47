#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "xla/base/budget.h"
#include "xla/hlo/builder.h"
#include "xla/translate/vhlo/tree.h"

namespace kiln {

// A computation that is being built, and what each variable is in it. A tuple is several values.
class Scope {
 public:
  explicit Scope(Budget* budget) : budget_(*budget) {}

  const std::shared_ptr<Computation>& computation() const { return computation_; }
  Builder& builder() { return builder_; }

  // Appends the shapes of the arrays and tokens in the variables' types, depth first.
  absl::Status AppendShapes(const vhlo::Variables& variables, Shapes& shapes);
  absl::Status AddParameters(const vhlo::Variables& variables);
  // Gives each variable its share of `values`, which must have the shapes that its type states.
  absl::Status Bind(const vhlo::Variables& variables, ValueSpan values);
  const Values* Find(
      const vhlo::Variable* variable) const;  // Null if it is unbound. Valid until the next is.

  // The variables of this scope that the regions of `operation` use, except for constants.
  vhlo::Variables CapturesOf(const vhlo::Operation& operation) const;

 private:
  Budget& budget_;
  const std::shared_ptr<Computation> computation_ = std::make_shared<Computation>();
  Builder builder_{computation_.get()};
  absl::flat_hash_map<const vhlo::Variable*, Values> values_;
};

}  // namespace kiln
