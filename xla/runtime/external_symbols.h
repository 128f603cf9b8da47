// The functions outside an artifact that its code may call.
#pragma once

#include <string_view>

#include "xla/runtime/matrix/routines.h"

namespace kiln {

// Null if `name` is neither one of `routines` nor a function that LLVM emits calls to.
void* FindExternalSymbol(std::string_view name, const Routines& routines);

}  // namespace kiln
