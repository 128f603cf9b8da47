// Lists of `name=value`. The reader and the writer have one interface, so that a single function over either
// describes a list for both the parser and the printer.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::text {

// A form says how a value is written, with a pair of functions Print and Parse. This is the default one.
struct Plain {
  static std::string Print(bool value);
  static void Parse(Scanner& scanner, bool& value);
  static std::string Print(int64_t value);
  static void Parse(Scanner& scanner, int64_t& value);
  static std::string Print(const Dimensions& values);
  static void Parse(Scanner& scanner, Dimensions& values);
  static std::string Print(const std::string& value);
  static void Parse(Scanner& scanner, std::string& value);
};

class FieldWriter {
 public:
  explicit FieldWriter(std::string_view separator) : separator_(separator) {}

  template <typename Type, typename Form = Plain>
  void Required(std::string_view name, const Type& value, const Form& form = {}) {
    Add(name, form.Print(value));
  }
  template <typename Type, typename Form = Plain>
  void Optional(std::string_view name, const Type& value, const std::type_identity_t<Type>& fallback = {},
                const Form& form = {}) {
    if (value != fallback) Required(name, value, form);
  }
  void Add(std::string_view name, std::string_view value);

  const std::string& text() const { return text_; }

 private:
  std::string_view separator_;
  std::string text_;
};

// Notes where each value is, and parses it on request, leaving the scanner where it was.
class FieldReader {
 public:
  static FieldReader Trailing(Scanner& scanner);  // ", a=1, b=2"
  static FieldReader Braced(Scanner& scanner);    // "{a=1 b=2}"

  template <typename Type, typename Form = Plain>
  void Required(std::string_view name, Type& value, const Form& form = {}) {
    Read(name, [&] { form.Parse(scanner_, value); });
  }
  template <typename Type, typename Form = Plain>
  void Optional(std::string_view name, Type& value, const std::type_identity_t<Type>& fallback = {},
                const Form& form = {}) {
    value = fallback;
    ReadIfPresent(name, [&] { form.Parse(scanner_, value); });
  }
  void Read(std::string_view name, absl::FunctionRef<void()> parse);
  bool ReadIfPresent(std::string_view name, absl::FunctionRef<void()> parse);
  bool Has(std::string_view name) const;

  // Fails on a field that was neither asked for nor `ignored`, and then on a required one that was missing.
  void Finish(absl::Span<const std::string_view> ignored = {});

 private:
  struct Field {
    std::string_view name;
    size_t name_start, value_start, value_end;
  };

  explicit FieldReader(Scanner& scanner) : scanner_(scanner), start_(scanner.PositionWithSpace()) {}
  void ScanField();

  Scanner& scanner_;
  size_t start_;
  absl::InlinedVector<Field, 4> fields_;
  absl::InlinedVector<std::string_view, 12> requested_;
  std::string_view missing_;
};

}  // namespace kiln::text
