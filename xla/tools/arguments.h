// The syntax of the `kiln` command.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace kiln::tools {

struct Arguments {
  enum class Command : uint8_t { kRun, kOpt, kCompile, kFlags };

  Command command = Command::kRun;
  std::string program;
  std::vector<std::string> flags;  // Those that start with "--xla_".

  std::vector<std::string> inputs;
  std::string output;
  uint64_t seed = 0;

  std::optional<std::string> passes;

  std::string emit = "hlo";
};

// `words` leaves out the command's own name. If there is nothing more to do, because help or a complaint has
// been printed, returns the exit status.
std::variant<Arguments, int> ParseArguments(const std::vector<std::string>& words, const std::string& version,
                                            const std::string& pass_names);

}  // namespace kiln::tools
