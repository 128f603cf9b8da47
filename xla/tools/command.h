// The subcommands of `kiln`. Each is a file that registers itself, in a library that is always linked.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/options.h"

namespace kiln::tools {

// One thing that a command line can say.
struct Parameter {
  std::string name;  // "PROGRAM" is positional, and "-o,--output" is an option.
  // Where its value goes; what is there already is the default. An option with a bool takes no value, and
  // one with a vector may be repeated.
  std::variant<bool*, int64_t*, uint64_t*, double*, std::string*, std::optional<std::string>*,
               std::vector<std::string>*>
      value;
  std::string help;
  std::string value_name;  // In the help: "FILE".
  bool required = false;
  std::vector<std::string> choices;
};

struct Context {
  Options options;  // From the environment, and from the words that start with "--xla_".
  std::string version;
  // For what only JAX can do. "_sources.load_lapack" is that function of the module kiln._sources. Its
  // arguments are bytes, and it returns a list of bytes or str, or None. An exception becomes the error.
  std::function<absl::StatusOr<std::vector<std::string>>(std::string_view function,
                                                         absl::Span<const std::string_view> arguments)>
      call_python;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual std::vector<Parameter> Parameters() { return {}; }
  virtual std::string Footer() const { return {}; }                     // Ends its help.
  virtual absl::StatusOr<std::string> Run(const Context& context) = 0;  // Returns what to print.
};

struct RegisteredCommand {
  std::string_view purpose;
  std::unique_ptr<Command> (*make)();
};
std::map<std::string_view, RegisteredCommand>& RegisteredCommands();  // By name.

// Returns true, so that a static variable can do the registering.
template <typename Kind>
bool RegisterCommand(std::string_view name, std::string_view purpose) {
  RegisteredCommands()[name] = {purpose,
                                []() -> std::unique_ptr<Command> { return std::make_unique<Kind>(); }};
  return true;
}

}  // namespace kiln::tools
