// The backend_config of a typed custom call, which HLO text writes as an MLIR dictionary.
#pragma once

#include <string>

#include "xla/base/foreign_attribute.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::text {

std::string DictionaryText(const ForeignDictionary& dictionary);
ForeignDictionary ParseDictionary(Scanner& scanner);

}  // namespace kiln::text
