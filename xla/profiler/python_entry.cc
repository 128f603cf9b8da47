// What kiln.profile calls.
#include <new>
#include <string>
#include <vector>

#include "xla/api/exporter.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/profiler/json.h"
#include "xla/profiler/report.h"
#include "xla/profiler/tables.h"

namespace kiln::profiler {
namespace {

struct Bytes {
  const char* data;
  size_t size;

  std::string_view text() const { return {data, size}; }
};

absl::StatusOr<std::vector<std::string>> Describe(Bytes source, Bytes target, absl::Span<const Bytes> flags,
                                                  absl::Span<const Bytes> arrays, double seconds,
                                                  size_t rows) try {
  KILN_ASSIGN_OR_RETURN(Options options, Options::FromEnvironment());
  for (size_t i = 0; i + 1 < flags.size(); i += 2) {
    KILN_RETURN_IF_ERROR(options.Set(flags[i].text(), flags[i + 1].text()));
  }
  KILN_ASSIGN_OR_RETURN(Module module, client::ReadProgram(source.text()));
  KILN_ASSIGN_OR_RETURN(const Destination destination, DestinationOf(target.text()));
  std::vector<absl::Span<const std::byte>> arguments;
  for (const Bytes& array : arrays) {
    arguments.emplace_back(reinterpret_cast<const std::byte*>(array.data), array.size);
  }
  KILN_ASSIGN_OR_RETURN(const Profile profile,
                        TakeProfile(module, options, destination, seconds,
                                    [&](RepeatedRun& run) { return run.SetArguments(arguments); }));
  return std::vector{ToText(profile, rows), ToHtml(profile), ToTrace(profile), ToJson(profile)};
} catch (const std::bad_alloc& error) {
  return OutOfMemory(error);
}

}  // namespace

// Hands `receive` the table, the report, the trace and the figures, or else one error. Flags are names and
// values in turn.
extern "C" [[gnu::visibility("default")]] bool KilnPythonProfile(Bytes source, Bytes target,
                                                                 const Bytes* flags, size_t flag_count,
                                                                 const Bytes* arrays, size_t array_count,
                                                                 double seconds, size_t rows,
                                                                 void (*receive)(const char*, size_t)) {
  const absl::StatusOr<std::vector<std::string>> texts =
      Describe(source, target, {flags, flag_count}, {arrays, array_count}, seconds, rows);
  for (const std::string& text : texts.value_or(std::vector{std::string(texts.status().message())})) {
    receive(text.data(), text.size());
  }
  return texts.ok();
}

}  // namespace kiln::profiler
