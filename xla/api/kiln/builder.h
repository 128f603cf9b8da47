// Builds a module one operation at a time. See docs/library.md.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "kiln/kiln.h"

namespace kiln::api {

// Writes HLO text, one line an operation, so it can say whatever HLO can. Build reports the first mistake.
// Not thread-safe.
class Builder {
 public:
  using Integers = absl::Span<const int64_t>;

  // The result of an operation, for use with the builder that made it.
  struct Value {
    std::string name;
  };

  // `name` is an identifier.
  explicit Builder(std::string name = "main") : name_(std::move(name)) {}

  // Any operation, by its name and attributes in HLO text: Operation("transpose", {x}, "dimensions={1,0}").
  // `shape`, such as "f32[2,3]", is needed only where it does not follow from those.
  Value Operation(std::string_view opcode, absl::Span<const Value> operands, std::string_view attributes = {},
                  std::string_view shape = {}) {
    const auto name = [](std::string* text, const Value& value) { *text += value.name; };
    return Line(shape, opcode, absl::StrJoin(operands, ", ", name), attributes);
  }

  Value Parameter(std::string_view type, Integers dimensions) {
    return Line(Shape(type, dimensions), "parameter", absl::StrCat(parameter_count_++));
  }

  template <typename Real>
  Value Scalar(Real value) {
    return Line(Shape(TypeName<Real>(), {}), "constant", Number(value));
  }

  // `elements` is a vector, array or span of real numbers, in row-major order.
  template <typename Container>
  Value Constant(const Container& elements, Integers dimensions) {
    const std::string_view type = In(elements).type;
    const auto number = [](std::string* text, auto value) { *text += Number(value); };
    const Value flat = Line(Shape(type, {static_cast<int64_t>(std::size(elements))}), "constant",
                            "{" + absl::StrJoin(elements, ",", number) + "}");
    return Operation("reshape", {flat}, {}, Shape(type, dimensions));
  }

  // Dimension i of `operand`, whose elements are of `type`, becomes dimension axes[i] of the result.
  Value Broadcast(const Value& operand, std::string_view type, Integers dimensions, Integers axes = {}) {
    return Operation("broadcast", {operand}, List("dimensions", axes), Shape(type, dimensions));
  }

  // Sums the products along one axis of each operand.
  Value Dot(const Value& lhs, int64_t lhs_axis, const Value& rhs, int64_t rhs_axis) {
    return Operation(
        "dot", {lhs, rhs},
        List("lhs_contracting_dims", {lhs_axis}) + ", " + List("rhs_contracting_dims", {rhs_axis}));
  }

  // `opcode` combines two elements: "add", "maximum".
  template <typename Real>
  Value Reduce(std::string_view opcode, const Value& operand, Real initial, Integers axes) {
    Builder combiner = Nested();
    const Value combined = combiner.Operation(
        opcode, {combiner.Parameter(TypeName<Real>(), {}), combiner.Parameter(TypeName<Real>(), {})});
    return Operation("reduce", {operand, Scalar(initial)},
                     List("dimensions", axes) + ", to_apply=" + Define(std::move(combiner), {combined}));
  }

  // A loop's body or another region is built apart. Define then gives its name, for an attribute.
  Builder Nested() { return Builder(absl::StrCat(name_, ".", nested_count_++)); }
  std::string Define(Builder nested, absl::Span<const Value> results) {
    computations_ += nested.Text("", results);
    return nested.name_;
  }

  absl::StatusOr<Module> Build(absl::Span<const Value> results) const {
    const std::string text = "HloModule " + name_ + "\n" + Text("ENTRY ", results);
    return Module::Parse(text, name_);
  }

 private:
  static std::string Shape(std::string_view type, Integers dimensions) {
    return std::string(type) + "[" + absl::StrJoin(dimensions, ",") + "]";
  }

  static std::string List(std::string_view name, Integers values) {
    return std::string(name) + "={" + absl::StrJoin(values, ",") + "}";
  }

  // The shortest text that reads back as `value`.
  template <typename Real>
  static std::string Number(Real value) {
    if constexpr (std::is_same_v<Real, bool>) {
      return value ? "true" : "false";
    } else {
      char text[32];
      return {text, std::to_chars(text, text + sizeof text, value).ptr};
    }
  }

  Value Line(std::string_view shape, std::string_view opcode, std::string_view operands,
             std::string_view attributes = {}) {
    Value value{absl::StrCat(name_, ".v", value_count_++)};
    body_.append("  ").append(value.name).append(" = ").append(shape).append(" ").append(opcode);
    body_.append("(")
        .append(operands)
        .append(attributes.empty() ? ")" : "), ")
        .append(attributes)
        .append("\n");
    return value;
  }

  std::string Text(std::string_view keyword, absl::Span<const Value> results) const {
    Builder last(name_);
    last.value_count_ = value_count_;
    last.Operation(results.size() == 1 ? "copy" : "tuple", results);
    return computations_ + std::string(keyword) + name_ + " {\n" + body_ + last.body_ + "}\n";
  }

  std::string name_, computations_, body_;
  int64_t parameter_count_ = 0, value_count_ = 0, nested_count_ = 0;
};

}  // namespace kiln::api
