// Kiln's view of the operations, types, constants and locations that ReadVhlo makes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "xla/base/literal.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The values of a dictionary. One that is absent or of another kind reads as zero or empty, which is the
// default in older versions of VHLO, and otherwise something that the verifier rejects.
class VhloAttributes {
 public:
  explicit VhloAttributes(mlir::Attribute dictionary)
      : dictionary_(llvm::dyn_cast_or_null<mlir::DictionaryAttr>(dictionary)) {}

  mlir::Attribute Get(std::string_view name) const { return dictionary_ ? dictionary_.get(name) : nullptr; }
  int64_t Integer(std::string_view name) const;  // Also an enumeration.
  bool Flag(std::string_view name) const { return Integer(name) != 0; }
  Dimensions Integers(std::string_view name) const;
  std::string_view String(std::string_view name) const;
  llvm::ArrayRef<mlir::Attribute> Array(std::string_view name) const;
  std::optional<ElementType> Type(std::string_view name) const;
  VhloAttributes Dictionary(std::string_view name) const { return VhloAttributes(Get(name)); }

 private:
  mlir::DictionaryAttr dictionary_;
};

class VhloOperation : public VhloAttributes {
 public:
  explicit VhloOperation(mlir::Operation& operation);

  // Without the version and, for VHLO, the dialect: "dot_general", "sdy.reshard".
  std::string_view name() const { return name_; }
  // The elements of an operand that is a small constant of integers.
  std::optional<Dimensions> ConstantOperand(int position) const;

 private:
  mlir::Operation* operation_;
  std::string_view name_;
};

// Appends the shapes of the arrays and tokens in `type`, depth first.
absl::Status AppendShapes(mlir::Type type, Shapes& shapes);

// The elements of a tensor or an array of integers; none for anything else.
Dimensions IntegersOf(mlir::Attribute attribute);

// A number or a tensor. A splat comes back as a scalar, unless it is to be expanded.
absl::StatusOr<Literal> LiteralOf(mlir::Attribute attribute, bool expand_splat);

// The innermost source line in `location`, or null if it has none.
Location LocationOf(mlir::Location location);

}  // namespace kiln
