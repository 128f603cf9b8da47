// The text of constants. Every bit pattern, NaN payloads included, reads back as itself.
#pragma once

#include <string>

#include "xla/base/literal.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::text {

// Constants are in HLO's syntax, and the attributes of custom calls in MLIR's.
enum class Syntax : uint8_t { kHlo, kMlir };

std::string LiteralText(const Literal& literal, Syntax syntax = Syntax::kHlo);
Literal ParseLiteral(Scanner& scanner, const Shape& shape, Syntax syntax = Syntax::kHlo);

}  // namespace kiln::text
