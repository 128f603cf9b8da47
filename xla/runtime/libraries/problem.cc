#include "xla/runtime/libraries/problem.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "xla/base/status.h"

namespace kiln::libraries {
namespace {

using enum ElementType;
using AttributeValue = decltype(ForeignAttribute::value);
using Routine = DecompositionProblem::Routine;

// By kind of problem, and then by vendor.
constexpr std::string_view kTargets[std::variant_size_v<Problem>][2] = {
    {"cublaslt.matmul", "hipblaslt.matmul"},
    {"cufft.transform", "hipfft.transform"},
    {"cudnn.convolution", ""},
    {"cusolver.decomposition", ""},
};

template <typename Kind>
void ForEachField(auto visit) {
  if constexpr (std::is_same_v<Kind, MatmulProblem>) {
    visit("lhs", &Kind::lhs), visit("rhs", &Kind::rhs), visit("result", &Kind::result);
    visit("batch", &Kind::batch), visit("m", &Kind::m), visit("n", &Kind::n), visit("k", &Kind::k);
    visit("arithmetic", &Kind::arithmetic), visit("alpha", &Kind::alpha), visit("scales", &Kind::scales);
    visit("addend", &Kind::addend), visit("bias", &Kind::bias), visit("epilogue", &Kind::activation);
    visit("aux", &Kind::has_aux), visit("amax", &Kind::has_amax),
        visit("result_scale", &Kind::has_result_scale);
  } else if constexpr (std::is_same_v<Kind, TransformProblem>) {
    visit("signal", &Kind::signal_type), visit("lengths", &Kind::lengths), visit("inverse", &Kind::inverse);
    visit("batch", &Kind::batch), visit("batch_is_minor", &Kind::is_batch_minor);
  } else if constexpr (std::is_same_v<Kind, ConvolutionProblem>) {
    visit("kind", &Kind::kind), visit("type", &Kind::type), visit("channels_last", &Kind::channels_last);
    visit("input", &Kind::input), visit("filter", &Kind::filter), visit("strides", &Kind::strides);
    visit("dilations", &Kind::dilations), visit("padding", &Kind::padding);
    visit("tf32", &Kind::allows_tf32), visit("deterministic", &Kind::is_deterministic);
  } else {
    visit("routine", &Kind::routine), visit("type", &Kind::type);
    visit("batch", &Kind::batch), visit("m", &Kind::m), visit("n", &Kind::n), visit("k", &Kind::k);
    visit("half", &Kind::half), visit("side", &Kind::side), visit("form", &Kind::form);
    visit("unit_diagonal", &Kind::has_unit_diagonal), visit("vectors", &Kind::wants_vectors);
  }
}

using Names = std::vector<std::string_view>;
Names NamesOf(Arithmetic) { return {"exact", "tf32", "fast_accumulation"}; }
Names NamesOf(Activation) { return {"none", "relu", "gelu"}; }
Names NamesOf(ConvolutionProblem::Kind) { return {"forward", "backward_data", "backward_filter"}; }
Names NamesOf(SolverHalf) { return {"lower", "upper"}; }
Names NamesOf(SolverSide) { return {"left", "right"}; }
Names NamesOf(SolverForm) { return {"plain", "transposed", "adjoint"}; }
Names NamesOf(Routine) {
  return {"potrf", "getrf", "geqrf", "orgqr", "ormqr", "syevd", "gesvd", "gesvdj", "trsm"};
}

// Fields other than numbers are written as text.
std::string Format(ElementType type) { return std::string(Name(type)); }
std::string Format(std::optional<ElementType> type) { return Format(*type); }
std::string Format(const Dimensions& sizes) { return absl::StrJoin(sizes, "x"); }
std::string Format(const MatmulProblem::Matrix& matrix) {
  return absl::StrCat(matrix.type, "[", matrix.order, "]");
}
template <typename Enum>
  requires std::is_enum_v<Enum>
std::string Format(Enum value) {
  return std::string(NamesOf(value)[static_cast<int>(value)]);
}

bool Parse(std::string_view text, std::optional<ElementType>& type) {
  return (type = ElementTypeNamed(text)).has_value();
}
bool Parse(std::string_view text, ElementType& type) {
  return (type = ElementTypeNamed(text).value_or(kToken)) != kToken;
}
bool Parse(std::string_view text, Dimensions& sizes) {
  return std::ranges::all_of(Names(absl::StrSplit(text, 'x')), [&](std::string_view size) {
    return absl::SimpleAtoi(size, &sizes.emplace_back());
  });
}
bool Parse(std::string_view text, MatmulProblem::Matrix& matrix) {
  const Names parts = absl::StrSplit(text, absl::ByAnyChar("[]"));
  if (parts.size() != 3) return false;
  matrix.order = parts[1];
  return Parse(parts[0], matrix.type);
}
template <typename Enum>
  requires std::is_enum_v<Enum>
bool Parse(std::string_view text, Enum& value) {
  const Names names = NamesOf(value);
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) value = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

// Calls `write(name, value)` for each field that is not the default. What a call does is always named.
void WriteFields(const Problem& problem, auto write) {
  std::visit(
      [&]<typename Kind>(const Kind& fields) {
        const Kind defaults;
        ForEachField<Kind>([&]<typename Field>(std::string_view name, Field Kind::* field) {
          const bool is_essential = std::is_same_v<Field, Routine> || std::is_same_v<Field, ElementType> ||
                                    std::is_same_v<Field, ConvolutionProblem::Kind>;
          if (!is_essential && fields.*field == defaults.*field) return;
          if constexpr (std::is_arithmetic_v<Field>) {
            write(name, Literal::Scalar(std::is_integral_v<Field> ? kS64 : kF64, fields.*field));
          } else {
            write(name, Format(fields.*field));
          }
        });
      },
      problem);
}

template <typename Field>
absl::Status ReadField(const KernelCall& call, std::string_view name, Field& field) {
  if constexpr (std::is_integral_v<Field>) {
    KILN_ASSIGN_OR_RETURN(field, call.Integer(name));
  } else if constexpr (std::is_arithmetic_v<Field>) {
    KILN_ASSIGN_OR_RETURN(field, call.Number(name));
  } else {
    KILN_ASSIGN_OR_RETURN(const std::string_view text, call.Text(name));
    KILN_REQUIRE(Parse(text, field), "the attribute '", name, "' cannot be '", text, "'");
  }
  return absl::OkStatus();
}

template <typename Kind>
absl::StatusOr<Problem> Read(const KernelCall& call) {
  Kind fields;
  absl::Status status;
  ForEachField<Kind>([&](std::string_view name, auto field) {
    if (call.Find(name) != nullptr) status.Update(ReadField(call, name, fields.*field));
  });
  KILN_RETURN_IF_ERROR(status);
  return fields;
}

constexpr int64_t kLargestInt = std::numeric_limits<int32_t>::max();

bool AreSizes(DimensionSpan sizes, int64_t least = 1) {
  return std::ranges::all_of(sizes, [&](int64_t size) { return size >= least && size <= kLargestInt; });
}

bool FitsInt(const Dimensions& sizes) {
  return AreSizes(sizes) && Shape{kF32, sizes}.IsValid() && Product(sizes) <= kLargestInt;
}

bool IsSound(const MatmulProblem& problem) {
  const auto has_letters = [&](const MatmulProblem::Matrix& matrix, std::string letters) {
    if (problem.batch > 1) letters += 'b';
    return std::ranges::is_permutation(matrix.order, letters) && matrix.order.back() != 'b';
  };
  return AreSizes({problem.batch, problem.m, problem.n, problem.k}) && has_letters(problem.lhs, "mk") &&
         has_letters(problem.rhs, "kn") && has_letters(problem.result, "mn") &&
         problem.result.order.back() == 'n' && problem.scales >= 0 && problem.scales <= 2 &&
         (!problem.has_aux || problem.activation == Activation::kGelu);
}

bool IsSound(const TransformProblem& problem) {
  return std::ranges::count(kSolverTypes, problem.signal_type) != 0 && !problem.lengths.empty() &&
         problem.lengths.size() <= TransformProblem::kMostLengths &&
         AreSizes(Joined(problem.lengths, {problem.batch}));
}

bool IsSound(const ConvolutionProblem& problem) {
  const size_t spatial = problem.strides.size();
  return IsFloat(problem.type) && BitWidth(problem.type) >= 16 && (spatial == 2 || spatial == 3) &&
         problem.dilations.size() == spatial && problem.padding.size() == spatial &&
         problem.input.size() == spatial + 2 && problem.filter.size() == spatial + 2 &&
         FitsInt(problem.input) && FitsInt(problem.filter) &&
         AreSizes(Joined(problem.strides, problem.dilations)) && AreSizes(problem.padding, 0) &&
         FitsInt(problem.Output()) && problem.input[1] % problem.filter[1] == 0 &&
         problem.filter[0] % problem.groups() == 0;
}

bool IsSound(const DecompositionProblem& problem) {
  const int64_t m = problem.m, n = problem.n, k = problem.k;
  if (std::ranges::count(kSolverTypes, problem.type) == 0 || !AreSizes({problem.batch}) || !FitsInt({m, n})) {
    return false;
  }
  switch (problem.routine) {
    case Routine::kPotrf:
    case Routine::kSyevd: return m == n;
    case Routine::kOrgqr: return m >= n && n >= k && k > 0;
    case Routine::kOrmqr: return k > 0 && k <= (problem.side == kLeftSide ? m : n);
    case Routine::kGesvd:
    case Routine::kGesvdj: return m >= n && (k == m || k == n) && FitsInt({m, k});
    default: return true;
  }
}

KernelCall ShapesOf(const Problem& problem) {
  return std::visit(
      [](const auto& fields) {
        return KernelCall{.operands = fields.Operands(), .results = fields.Results()};
      },
      problem);
}

}  // namespace

std::vector<std::string_view> TargetsOf(Vendor vendor) {
  std::vector<std::string_view> targets;
  for (const auto& row : kTargets) targets.push_back(row[static_cast<int>(vendor)]);
  std::erase(targets, "");
  return targets;
}

std::string_view TargetOf(const Problem& problem, Vendor vendor) {
  return kTargets[problem.index()][static_cast<int>(vendor)];
}

absl::Status Check(const Problem& problem) {
  KILN_REQUIRE(std::visit([](const auto& fields) { return IsSound(fields); }, problem),
               "these sizes and options do not fit together: ", ToText(problem));
  return absl::OkStatus();
}

KernelCall CallOf(const Problem& problem, Vendor vendor) {
  KernelCall call = ShapesOf(problem);
  call.target = TargetOf(problem, vendor);
  WriteFields(problem, [&](std::string_view name, AttributeValue value) {
    call.attributes.push_back({std::string(name), std::move(value)});
  });
  std::ranges::sort(call.attributes, {}, &ForeignAttribute::name);
  return call;
}

absl::StatusOr<Problem> ProblemOf(const KernelCall& call) {
  constexpr std::array kReaders = {Read<MatmulProblem>, Read<TransformProblem>, Read<ConvolutionProblem>,
                                   Read<DecompositionProblem>};
  const auto* const row = std::ranges::find_if(
      kTargets, [&](const auto& names) { return std::ranges::count(names, call.target); });
  KILN_REQUIRE(row != std::end(kTargets), "no library has this call");
  KILN_ASSIGN_OR_RETURN(Problem problem, kReaders[row - kTargets](call));
  KILN_RETURN_IF_ERROR(Check(problem));
  const KernelCall expected = ShapesOf(problem);
  KILN_REQUIRE(call.operands == expected.operands && call.results == expected.results,
               "its attributes call for the shapes (", absl::StrJoin(expected.operands, ", "), ") -> (",
               absl::StrJoin(expected.results, ", "), ")");
  return problem;
}

std::string ToText(const Problem& problem) {
  std::vector<std::string> fields;
  WriteFields(problem, [&](std::string_view name, const AttributeValue& value) {
    const Literal* const number = std::get_if<Literal>(&value);
    fields.push_back(number ? absl::StrFormat("%s=%.17g", name, number->GetDouble(0))
                            : absl::StrCat(name, "=", std::get<std::string>(value)));
  });
  return absl::StrJoin(fields, " ");
}

std::vector<std::pair<int64_t, int64_t>> AliasesOf(const Problem& problem) {
  if (std::holds_alternative<DecompositionProblem>(problem)) return {{0, 0}};
  const auto* const transform = std::get_if<TransformProblem>(&problem);
  if (transform != nullptr && transform->OverwritesOperand()) return {{1, 0}};
  return {};
}

}  // namespace kiln::libraries
