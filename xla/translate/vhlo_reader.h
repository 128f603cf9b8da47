// Reads VHLO bytecode into MLIR operations, without StableHLO's own libraries.
//
// The operations stay unregistered. Types and attributes become MLIR's builtin ones, with these exceptions:
// a token is an OpaqueType, an enumeration is its number, a tensor is a TensorAttr, and each of Shardy's
// attributes is an array of its fields.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "mlir/IR/Attributes.h"
#include "mlir/IR/Block.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/Types.h"

namespace kiln {

struct TensorAttrStorage;

// A constant whose bytes are still in the bytecode, so that weights are neither hashed nor copied.
class TensorAttr : public mlir::Attribute::AttrBase<TensorAttr, mlir::Attribute, TensorAttrStorage> {
 public:
  using Base::Base;
  static constexpr llvm::StringLiteral name = "vhlo.tensor";

  mlir::Type type() const;
  llvm::ArrayRef<char> bytes() const;  // One element for a splat. Booleans take a bit each.
};

// Appends the module to `block`. It refers to `bytecode` for as long as it lives.
absl::Status ReadVhlo(std::string_view bytecode, mlir::MLIRContext& context, mlir::Block& block);

}  // namespace kiln
