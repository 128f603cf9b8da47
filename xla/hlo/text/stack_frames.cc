#include "xla/hlo/text/stack_frames.h"

#include <memory>

#include "absl/strings/ascii.h"
#include "xla/hlo/text/attributes.h"
#include "xla/hlo/text/fields.h"

namespace kiln::text {
namespace {

// A title, then rows that each start with their number.
void ParseTable(Scanner& scanner, std::string_view title, absl::FunctionRef<void(int64_t)> row) {
  if (!scanner.EatKeyword(title)) return;
  while (!scanner.AtEnd() && absl::ascii_isdigit(scanner.Rest().front())) row(scanner.Integer());
}

int64_t NumberIn(FieldReader& fields, std::string_view name) {
  int64_t number = 0;
  fields.Optional(name, number);
  return number;
}

}  // namespace

void StackFrames::ParseTables(Scanner& scanner) {
  absl::flat_hash_map<int64_t, std::string> files;
  absl::flat_hash_map<int64_t, SourceLocation> places;
  ParseTable(scanner, "FileNames", [&](int64_t id) { files[id] = scanner.String(); });
  ParseTable(scanner, "FunctionNames", [&](int64_t) { scanner.Quoted(); });
  ParseTable(scanner, "FileLocations", [&](int64_t id) {
    FieldReader fields = FieldReader::Braced(scanner);
    places[id] = {files[NumberIn(fields, "file_name_id")], static_cast<int>(NumberIn(fields, "line")),
                  static_cast<int>(NumberIn(fields, "column"))};
    scanner.Expand(std::ssize(places[id].file));
  });
  ParseTable(scanner, "StackFrames", [&](int64_t id) {
    FieldReader fields = FieldReader::Braced(scanner);
    frames_[id] = places[NumberIn(fields, "file_location_id")];
    scanner.Expand(std::ssize(frames_[id].file));
  });
}

Location StackFrames::ParseMetadata(Scanner& scanner) const {
  FieldReader fields = FieldReader::Braced(scanner);
  auto location = std::make_shared<SourceLocation>(ReadLocation(fields));
  if (const auto frame = frames_.find(NumberIn(fields, "stack_frame_id")); frame != frames_.end()) {
    *location = {frame->second.file, frame->second.line, frame->second.column, location->operation};
    scanner.Expand(std::ssize(location->file));
  }
  return location;
}

}  // namespace kiln::text
