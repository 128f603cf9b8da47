#include "xla/tools/arguments.h"

#include <algorithm>

#include "CLI/CLI.hpp"

namespace kiln::tools {

std::variant<Arguments, int> ParseArguments(const std::vector<std::string>& words, const std::string& version,
                                            const std::string& pass_names) {
  constexpr int kUsageError = 2;
  Arguments arguments;
  CLI::App app("Compiles and runs HLO and StableHLO programs.", "kiln");
  app.set_version_flag("--version", "kiln " + version);
  app.footer("Any flag that 'kiln flags' lists can be given too, as --xla_NAME=VALUE.");
  app.require_subcommand(0, 1);

  const auto add_command = [&](Arguments::Command command, const char* name, const char* purpose) {
    CLI::App* parser =
        app.add_subcommand(name, purpose)->callback([&, command] { arguments.command = command; });
    if (command != Arguments::Command::kFlags) {
      parser
          ->add_option("PROGRAM", arguments.program,
                       "HLO text, or StableHLO bytecode or text; - is standard input")
          ->required()
          ->type_name("");
    }
    return parser;
  };

  CLI::App* run = add_command(Arguments::Command::kRun, "run", "Compile a program and run it once");
  run->add_option("INPUT", arguments.inputs,
                  ".npy or .npz files with the arguments, in order; random if none")
      ->type_name("");
  run->add_option("-o,--output", arguments.output, "Write the results to this .npz or .npy file")
      ->type_name("FILE");
  run->add_option("--seed", arguments.seed, "Seed of the random arguments")
      ->type_name("N")
      ->capture_default_str();

  CLI::App* opt = add_command(Arguments::Command::kOpt, "opt", "Run passes on a program and print its HLO");
  // CLI11 would store an empty list as no list.
  const auto set_passes = [&](const std::string& names) { arguments.passes = names; };
  opt->add_option_function<std::string>("--passes", set_passes,
                                        "Passes to run in place of the whole pipeline")
      ->type_name("A,B");
  opt->footer("Passes: " + pass_names);

  CLI::App* compile = add_command(Arguments::Command::kCompile, "compile", "Print a program at some stage");
  compile->add_option("--emit", arguments.emit, "The stage")
      ->check(CLI::IsMember({"hlo", "kernels", "thunks", "llvm", "asm"}))
      ->type_name("STAGE")
      ->capture_default_str();

  add_command(Arguments::Command::kFlags, "flags", "List the flags that Kiln reads from XLA_FLAGS");

  std::vector<std::string> others;
  for (const std::string& word : words) {
    (word.starts_with("--xla_") ? arguments.flags : others).push_back(word);
  }
  std::ranges::reverse(others);  // As CLI11 wants them.
  try {
    app.parse(others);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (!app.get_subcommands().empty()) return arguments;
  std::cerr << app.help();
  return kUsageError;
}

}  // namespace kiln::tools
