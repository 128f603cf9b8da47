#include "xla/testing/isolation.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace kiln {

std::optional<std::string> Isolated(absl::FunctionRef<std::optional<std::string>()> find_fault) {
  // A busy machine stretches the time on the clock, so that limit is only for deadlocks.
  constexpr rlimit kProcessorSeconds = {60, 61};
  constexpr unsigned kClockSeconds = 600;
  int channel[2];
  PCHECK(pipe(channel) == 0);
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0) {
    dup2(channel[1], STDERR_FILENO);
    setrlimit(RLIMIT_CPU, &kProcessorSeconds);
    alarm(kClockSeconds);
    const std::optional<std::string> fault = find_fault();
    if (fault) std::fputs(fault->c_str(), stderr);
    _exit(fault.has_value());
  }
  close(channel[1]);
  std::string output;
  char buffer[4096];
  for (ssize_t size; (size = read(channel[0], buffer, sizeof buffer)) > 0;) output.append(buffer, size);
  close(channel[0]);
  int status = 0;
  PCHECK(waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status)) return absl::StrCat(strsignal(WTERMSIG(status)), ": ", output);
  return status == 0 ? std::nullopt : std::optional(output);
}

}  // namespace kiln
