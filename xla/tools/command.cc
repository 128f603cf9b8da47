#include "xla/tools/command.h"

#include "absl/base/no_destructor.h"

namespace kiln::tools {

std::map<std::string_view, RegisteredCommand>& RegisteredCommands() {
  static absl::NoDestructor<std::map<std::string_view, RegisteredCommand>> commands;
  return *commands;
}

}  // namespace kiln::tools
