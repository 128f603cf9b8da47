#include "xla/tools/main.h"

#include <cerrno>
#include <cstdio>
#include <new>

#include "absl/functional/bind_front.h"
#include "absl/strings/str_format.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/plain_text.h"
#include "xla/base/status.h"
#include "xla/tools/arguments.h"

namespace kiln::tools {
namespace {

absl::StatusOr<std::vector<std::string>> CallPython(KilnPythonCaller caller, std::string_view function,
                                                    absl::Span<const std::string_view> arguments) {
  std::vector<KilnPythonText> texts;
  for (const std::string_view argument : arguments) texts.push_back({argument.data(), argument.size()});
  std::vector<std::string> replies;
  const auto receive = [](void* receiver, const char* data, size_t size) {
    static_cast<std::vector<std::string>*>(receiver)->emplace_back(data, size);
  };
  if (caller({function.data(), function.size()}, texts.data(), texts.size(), receive, &replies)) {
    return replies;
  }
  return InvalidArgument(replies.empty() ? "interrupted" : replies.back());
}

absl::StatusOr<Options> OptionsWith(absl::Span<const std::string> flags) {
  KILN_ASSIGN_OR_RETURN(Options options, Options::FromEnvironment());
  for (const std::string_view flag : flags) {
    // The shell has already taken off any quotes, and the value may hold spaces.
    const size_t equals = flag.find('=');
    KILN_RETURN_IF_ERROR(equals == flag.npos
                             ? options.SetAll(flag)
                             : options.Set(flag.substr(2, equals - 2), flag.substr(equals + 1)));
  }
  return options;
}

absl::Status RunAndPrint(Command& command, absl::Span<const std::string> flags, const char* version,
                         KilnPythonCaller caller) try {
  Context context{.version = version, .call_python = absl::bind_front(CallPython, caller)};
  KILN_ASSIGN_OR_RETURN(context.options, OptionsWith(flags));
  KILN_ASSIGN_OR_RETURN(const std::string text, command.Run(context));
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, "cannot write to standard output");
} catch (const std::bad_alloc& error) {
  return OutOfMemory(error);
}

}  // namespace
}  // namespace kiln::tools

int KilnPythonMain(const char* const* words, size_t count, const char* version, KilnPythonCaller caller) {
  std::vector<std::string> flags, others;
  for (const std::string_view word : absl::MakeSpan(words, count)) {
    (word.starts_with("--xla_") ? flags : others).emplace_back(word);
  }
  const auto parsed = kiln::tools::ParseArguments(std::move(others), version);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const absl::Status status = kiln::tools::RunAndPrint(*std::get<0>(parsed), flags, version, caller);
  if (!status.ok())
    absl::FPrintF(stderr, "kiln: %s\n", kiln::Printable(std::string(status.message()), "\t\n"));
  return status.ok() ? 0 : 1;
}
