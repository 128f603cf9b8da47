#include "xla/testing/differential.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xla/hlo/text.h"
#include "xla/testing/tolerance.h"

namespace kiln {
namespace {

std::string ElementText(const Literal& array, int64_t position) {
  const ElementType type = array.shape().type;
  const std::complex<double> value = array.GetComplex(position);
  if (IsComplex(type)) return absl::StrFormat("(%.17g, %.17g)", value.real(), value.imag());
  if (IsFloat(type)) return absl::StrFormat("%.17g", value.real());
  return IsSigned(type) ? absl::StrCat(array.GetInteger(position)) : absl::StrCat(array.GetBits(position));
}

bool AreSame(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// The error of a transform goes with the root mean square, however small some elements are.
double TypicalMagnitude(const Literal& array) {
  double sum = 0;
  for (int64_t position = 0; position < array.shape().element_count(); ++position) {
    if (const double square = std::norm(array.GetComplex(position)); std::isfinite(square)) sum += square;
  }
  return std::sqrt(sum / array.shape().element_count());
}

std::optional<std::string> CompareArrays(const Literal& expected, const Literal& actual, double tolerance) {
  const Shape& shape = expected.shape();
  if (actual.shape() != shape) return absl::StrCat("is ", actual.shape(), " but must be ", shape);
  if (actual == expected) return std::nullopt;
  const ElementType component = ComponentType(shape.type);
  const bool is_exact = tolerance == 0 || !IsFloat(component);
  // An f16 denormal has few digits.
  const double typical =
      is_exact ? 0 : TypicalMagnitude(expected) + (component == ElementType::kF16 ? 1e-4 : 1e-30);
  for (int64_t position = 0; position < shape.element_count(); ++position) {
    const std::complex<double> want = expected.GetComplex(position), got = actual.GetComplex(position);
    const bool same = IsFloat(component)
                          ? AreSame(want.real(), got.real()) && AreSame(want.imag(), got.imag())
                          : expected.GetBits(position) == actual.GetBits(position);
    const bool close = !is_exact && std::isfinite(std::abs(want)) &&
                       std::abs(got - want) <= tolerance * (std::abs(want) + typical);
    if (!same && !close) {
      return absl::StrCat("element ", position, " is ", ElementText(actual, position), " but must be ",
                          ElementText(expected, position));
    }
  }
  return std::nullopt;
}

}  // namespace

Reference::Reference(const TestProgram& program) : program_(program) {
  const Computation& entry = *program.module.entry;
  absl::StatusOr<Literals> results = Evaluate(entry, program.arguments);
  CHECK_OK(results.status());
  results_ = *std::move(results);
  auto tolerances = Tolerances(entry);
  for (const Value result : entry.results) tolerances_.push_back(tolerances[result.instruction]);
}

std::optional<std::string> Reference::FindDifference(Runner run) const {
  Module module = program_.module;
  module.entry = module.entry->Clone();
  const absl::StatusOr<Literals> actual = run(module, program_.arguments);
  if (!actual.ok()) return actual.status().ToString();
  if (actual->size() != results_.size()) return absl::StrCat("there are ", actual->size(), " results");
  for (size_t i = 0; i < results_.size(); ++i) {
    if (const auto difference = CompareArrays(results_[i], (*actual)[i], tolerances_[i])) {
      return absl::StrCat("result ", i, ": ", *difference);
    }
  }
  return std::nullopt;
}

std::string Report(const TestProgram& program, std::string_view fault) {
  constexpr int64_t kMostShown = 24;
  constexpr size_t kLongestLine = 300;  // Constants can be large.
  std::string report = absl::StrCat(fault, "\n");
  const std::string text = ToText(program.module);
  for (const std::string_view line : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n')) {
    absl::StrAppend(&report, line.substr(0, kLongestLine), line.size() > kLongestLine ? " ...\n" : "\n");
  }
  for (int number = 0; const Literal& argument : program.arguments) {
    const int64_t count = argument.bytes().empty() ? 0 : argument.shape().element_count();
    absl::StrAppend(&report, "argument ", number++, ":");
    for (int64_t i = 0; i < std::min(count, kMostShown); ++i) {
      absl::StrAppend(&report, " ", ElementText(argument, i));
    }
    absl::StrAppend(&report, count > kMostShown ? " ...\n" : "\n");
  }
  return report;
}

std::optional<std::string> CheckAndShrink(TestProgram program, Check check) {
  std::optional<std::string> fault = check(program);
  if (!fault) return std::nullopt;
  Shrink(program, *fault, check);
  return Report(program, *fault);
}

}  // namespace kiln
