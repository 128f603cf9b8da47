#include "xla/hlo/text/fields.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "xla/base/spelling.h"

namespace kiln::text {

std::string Plain::Print(bool value) { return value ? "true" : "false"; }
void Plain::Parse(Scanner& scanner, bool& value) {
  value = scanner.EatKeyword("true");
  if (!value && !scanner.EatKeyword("false")) scanner.FailExpecting("true or false");
}

std::string Plain::Print(int64_t value) { return absl::StrCat(value); }
void Plain::Parse(Scanner& scanner, int64_t& value) { value = scanner.Integer(); }

std::string Plain::Print(const Dimensions& values) {
  return absl::StrCat("{", absl::StrJoin(values, ","), "}");
}
void Plain::Parse(Scanner& scanner, Dimensions& values) { values = scanner.Integers(); }

std::string Plain::Print(const std::string& value) { return absl::StrCat("\"", absl::CEscape(value), "\""); }
void Plain::Parse(Scanner& scanner, std::string& value) { value = scanner.String(); }

void FieldWriter::Add(std::string_view name, std::string_view value) {
  absl::StrAppend(&text_, text_.empty() ? "" : separator_, name, "=", value);
}

FieldReader FieldReader::Trailing(Scanner& scanner) {
  FieldReader reader(scanner);
  while (scanner.Eat(",")) reader.ScanField();
  return reader;
}

FieldReader FieldReader::Braced(Scanner& scanner) {
  FieldReader reader(scanner);
  scanner.Expect("{");
  while (scanner.ok() && !scanner.Eat("}")) {
    reader.ScanField();
    scanner.Eat(",");
  }
  return reader;
}

void FieldReader::ScanField() {
  const size_t name_start = scanner_.Position();
  const std::string_view name = scanner_.Name();
  scanner_.Expect("=");
  const size_t value_start = scanner_.Position();
  scanner_.Blob();
  fields_.push_back({name, name_start, value_start, scanner_.Position()});
}

bool FieldReader::Has(std::string_view name) const {
  return absl::c_any_of(fields_, [&](const Field& field) { return field.name == name; });
}

void FieldReader::Read(std::string_view name, absl::FunctionRef<void()> parse) {
  if (!ReadIfPresent(name, parse) && missing_.empty()) missing_ = name;
}

bool FieldReader::ReadIfPresent(std::string_view name, absl::FunctionRef<void()> parse) {
  requested_.push_back(name);
  bool is_present = false;
  for (const Field& field : fields_) {
    if (field.name != name) continue;
    if (std::exchange(is_present, true)) {
      scanner_.FailAt(field.name_start, "'", name, "' is given twice");
      break;
    }
    const size_t resume = scanner_.Position();
    scanner_.Seek(field.value_start);
    parse();
    if (scanner_.Position() != field.value_end) {
      scanner_.FailExpecting(absl::StrCat("the end of '", name, "'"));
    }
    scanner_.Seek(resume);
  }
  return is_present;
}

void FieldReader::Finish(absl::Span<const std::string_view> ignored) {
  for (const Field& field : fields_) {
    if (absl::c_linear_search(requested_, field.name) || absl::c_linear_search(ignored, field.name)) continue;
    scanner_.FailAt(field.name_start, "unexpected attribute '", field.name, "'",
                    Suggestion(field.name, requested_));
  }
  if (!missing_.empty()) scanner_.FailAt(start_, "attribute '", missing_, "' is missing");
}

}  // namespace kiln::text
