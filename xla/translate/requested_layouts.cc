#include "xla/translate/requested_layouts.h"

#include "mlir/IR/Operation.h"
#include "xla/base/status.h"
#include "xla/translate/vhlo_operation.h"
#include "xla/translate/vhlo_reader.h"

namespace kiln {
namespace {

constexpr std::string_view kAttribute = "mhlo.layout_mode";

std::vector<std::string> LayoutsIn(llvm::ArrayRef<mlir::Attribute> dictionaries) {
  std::vector<std::string> layouts;
  for (const mlir::Attribute dictionary : dictionaries) {
    const std::string_view mode = VhloAttributes(dictionary).String(kAttribute);
    layouts.emplace_back(mode.starts_with('{') ? mode : "");  // Otherwise "default" or "auto".
  }
  return layouts;
}

}  // namespace

absl::StatusOr<RequestedLayouts> ReadRequestedLayouts(std::string_view bytecode) {
  RequestedLayouts layouts;
  if (bytecode.find(kAttribute) == std::string_view::npos) return layouts;  // Nearly always.
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::Block top;
  KILN_RETURN_IF_ERROR(ReadVhlo(bytecode, context, top));
  top.walk([&](mlir::Operation* operation) {
    const VhloOperation function(*operation);
    if (function.name() != "func" || function.String("sym_name") != "main") return;
    layouts = {LayoutsIn(function.Array("arg_attrs")), LayoutsIn(function.Array("res_attrs"))};
  });
  return layouts;
}

}  // namespace kiln
