#include "xla/translate/scope.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

void AppendArrays(const vhlo::Type& type, Shapes& shapes) {
  if (type.kind == vhlo::Type::Kind::kArray) shapes.push_back(type.shape);
  for (const vhlo::Type::Member& member : type.members) AppendArrays(*member.type, shapes);
}

void ForEachInnerOperand(const vhlo::Operation& operation,
                         absl::FunctionRef<void(const vhlo::Variable*)> visit) {
  for (const vhlo::Region& region : operation.regions) {
    for (const vhlo::Operation* inner : region.operations) {
      ForEachInnerOperand(*inner, visit);
      std::ranges::for_each(inner->operands, visit);
    }
  }
}

}  // namespace

absl::Status Scope::AppendShapes(const vhlo::Variables& variables, Shapes& shapes) {
  for (const vhlo::Variable* variable : variables) {
    KILN_RETURN_IF_ERROR(variable->type->problem);
    KILN_RETURN_IF_ERROR(budget_.Spend(variable->type->weight));
    AppendArrays(*variable->type, shapes);
  }
  return absl::OkStatus();
}

absl::Status Scope::AddParameters(const vhlo::Variables& variables) {
  for (const vhlo::Variable* variable : variables) {
    Shapes shapes;
    KILN_RETURN_IF_ERROR(AppendShapes({variable}, shapes));
    KILN_RETURN_IF_ERROR(budget_.Spend(std::ssize(shapes) * int64_t{sizeof(Instruction)}));
    Values& parameters = values_[variable];
    for (Shape& shape : shapes) parameters.push_back(builder_.Parameter(std::move(shape)));
  }
  return absl::OkStatus();
}

absl::Status Scope::Bind(const vhlo::Variables& variables, ValueSpan values) {
  for (const vhlo::Variable* variable : variables) {
    Shapes shapes;
    KILN_RETURN_IF_ERROR(AppendShapes({variable}, shapes));
    const ValueSpan share = values.subspan(0, shapes.size());
    KILN_REQUIRE(std::ranges::equal(share, shapes, {}, &Value::shape), "its types do not agree");
    values_[variable].assign(share.begin(), share.end());
    values.remove_prefix(share.size());
  }
  return absl::OkStatus();
}

const Values* Scope::Find(const vhlo::Variable* variable) const {
  const auto found = values_.find(variable);
  return found == values_.end() ? nullptr : &found->second;
}

vhlo::Variables Scope::CapturesOf(const vhlo::Operation& operation) const {
  vhlo::Variables captures;
  absl::flat_hash_set<const vhlo::Variable*> seen;
  ForEachInnerOperand(operation, [&](const vhlo::Variable* variable) {
    if (values_.contains(variable) && !variable->is_constant() && seen.insert(variable).second) {
      captures.push_back(variable);
    }
  });
  return captures;
}

}  // namespace kiln
