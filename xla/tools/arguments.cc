#include "xla/tools/arguments.h"

#include <algorithm>

#include "CLI/CLI.hpp"

namespace kiln::tools {
namespace {

CLI::Option* Add(CLI::App& parser, const Parameter& parameter, bool& value) {
  return parser.add_flag(parameter.name, value, parameter.help);
}

// CLI11 would store an empty word as no word.
CLI::Option* Add(CLI::App& parser, const Parameter& parameter, std::optional<std::string>& value) {
  return parser.add_option_function<std::string>(
      parameter.name, [&value](const std::string& word) { value = word; }, parameter.help);
}

// An option takes one word at a time, so that it leaves the positional ones alone.
CLI::Option* Add(CLI::App& parser, const Parameter& parameter, std::vector<std::string>& value) {
  CLI::Option* option = parser.add_option(parameter.name, value, parameter.help);
  return option->get_positional() ? option : option->allow_extra_args(false);
}

CLI::Option* Add(CLI::App& parser, const Parameter& parameter, auto& value) {
  return parser.add_option(parameter.name, value, parameter.help)->capture_default_str();
}

}  // namespace

std::variant<std::unique_ptr<Command>, int> ParseArguments(std::vector<std::string> words,
                                                           const std::string& version) {
  constexpr int kUsageError = 2;
  CLI::App app("Compiles and runs HLO and StableHLO programs.", "kiln");
  app.set_version_flag("--version", "kiln " + version);
  app.footer("Any flag that 'kiln flags' lists can be given too, as --xla_NAME=VALUE.");
  app.require_subcommand(0, 1);

  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  for (const auto& [name, registered] : RegisteredCommands()) {
    CLI::App* parser = app.add_subcommand(std::string(name), std::string(registered.purpose));
    Command& command = *(commands[parser] = registered.make());
    if (const std::string footer = command.Footer(); !footer.empty()) parser->footer(footer);
    for (const Parameter& parameter : command.Parameters()) {
      CLI::Option* option =
          std::visit([&](auto* value) { return Add(*parser, parameter, *value); }, parameter.value);
      option->type_name(parameter.value_name)->required(parameter.required);
      if (!parameter.choices.empty()) option->check(CLI::IsMember(parameter.choices));
    }
  }

  std::ranges::reverse(words);  // As CLI11 wants them.
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (!app.get_subcommands().empty()) return std::move(commands[app.get_subcommands().front()]);
  std::cerr << app.help();
  return kUsageError;
}

}  // namespace kiln::tools
