// The syntax of the `kiln` command.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "xla/tools/command.h"

namespace kiln::tools {

// The command that `words` name, with its parameters filled in. If there is nothing more to do, because help
// or a complaint has been printed, returns the exit status.
std::variant<std::unique_ptr<Command>, int> ParseArguments(std::vector<std::string> words,
                                                           const std::string& version);

}  // namespace kiln::tools
