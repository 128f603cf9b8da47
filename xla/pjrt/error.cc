// PJRT_Error: a failed absl::Status, whose codes PJRT shares.

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "xla/pjrt/entry_points.h"

namespace kiln::pjrt {

struct Error {
  struct Functions {
    size_t size = sizeof(Functions);
    size_t instance_size = sizeof(const Functions*);
    const void* extensions = nullptr;
    void (*destroy)(Error*) = [](Error* error) { delete error; };
    void (*message)(const Error*, const char**, size_t*) = [](const Error* error, const char** data,
                                                              size_t* length) {
      *data = error->status.message().data();
      *length = error->status.message().size();
    };
    absl::StatusCode (*code)(const Error*) = [](const Error* error) { return error->status.code(); };
    void (*for_each_payload)(const Error*, void*, void*) = [](const Error*, void*, void*) {};
  };

  const Functions* functions;
  absl::Status status;
};

Error* ToError(absl::Status status) {
  static constexpr Error::Functions kFunctions;
  return status.ok() ? nullptr : new Error{&kFunctions, std::move(status)};
}

absl::Status TakeStatus(Error* error) {
  return error == nullptr ? absl::OkStatus() : std::unique_ptr<Error>(error)->status;
}

void AddErrorEntryPoints(EntryPoints& api) {
  api.Add("Error_Destroy", [](Error* error) { delete error; });
  api.Add("Error_Message", [](const Error* error, Text& message) { message = error->status.message(); });
  api.Add("Error_GetCode", [](const Error* error, absl::StatusCode& code) { code = error->status.code(); });
  api.Add("Error_ForEachPayload", [] {});  // Kiln's errors have none.
}

}  // namespace kiln::pjrt
