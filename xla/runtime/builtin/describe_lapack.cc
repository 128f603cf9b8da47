#include "xla/runtime/builtin/describe_lapack.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "xla/base/status.h"
#include "xla/runtime/builtin/lapack_calls.h"

namespace kiln::lapack {
namespace {

using enum ElementType;

struct Entry {
  std::string_view symbol, name;
  char letter;
  BuiltinCall::Routine routine;
};

#define KILN_ENTRY(Routine, name, T, letter) {"kiln_" #letter #name, #name, #letter[0], kiln_##letter##name},
constexpr Entry kEntries[] = {KILN_LAPACK_ROUTINES(KILN_ENTRY)};

const Entry* Find(std::string_view target) {
  if (!target.starts_with("lapack_") || !target.ends_with("_ffi")) return nullptr;
  const std::string symbol = absl::StrReplaceAll(target, {{"lapack_", "kiln_"},
                                                          {"_ffi", ""},
                                                          {"ungqr", "orgqr"},
                                                          {"unmqr", "ormqr"},
                                                          {"heevd", "syevd"},
                                                          {"gesvd", "gesdd"}});
  const Entry* const entry = std::ranges::find(kEntries, symbol, &Entry::symbol);
  return entry == std::end(kEntries) ? nullptr : entry;
}

// Works out the shapes that a routine needs from those of its first operands, and compares.
class Describer {
 public:
  Describer(const KernelCall& call, const Entry& entry) : call_(call), name_(entry.name) {
    type_ = entry.letter == 's' ? kF32 : entry.letter == 'd' ? kF64 : entry.letter == 'c' ? kC64 : kC128;
    std::memset(&description_, 0, sizeof description_);  // Its padding too goes into native output.
  }

  absl::StatusOr<Call> Describe() {
    const size_t main = name_ == "trsm" ? 1 : name_ == "ormqr" ? 2 : name_ == "gtsv" ? 3 : 0;
    KILN_REQUIRE(main < call_.operands.size() && call_.operands[main].rank() >= 2, call_.target,
                 " needs a matrix as operand ", main);
    batch_ = call_.operands[main].dimensions;
    description_.columns = batch_.back();
    batch_.pop_back();
    description_.rows = batch_.back();
    batch_.pop_back();
    description_.batch = Product(batch_);
    KILN_REQUIRE(std::max(description_.rows, description_.columns) <= std::numeric_limits<int32_t>::max(),
                 call_.target, " cannot take ", call_.operands[main]);
    KILN_RETURN_IF_ERROR(ReadOptions());
    KILN_RETURN_IF_ERROR(CheckShapes());
    return description_;
  }

 private:
  template <typename Option>
  absl::Status ReadLetter(std::string_view name, std::string_view letters, Option& option) const {
    KILN_ASSIGN_OR_RETURN(const int64_t letter, call_.Integer(name));
    KILN_REQUIRE(std::ranges::count(letters, letter) > 0, "without jaxlib, ", call_.target, " needs '", name,
                 "' to be one of the letters ", letters);
    option = static_cast<Option>(letter);
    return absl::OkStatus();
  }

  absl::Status ReadOptions() {
    if (name_ == "potrf" || name_ == "trsm" || name_ == "syevd") {
      KILN_RETURN_IF_ERROR(ReadLetter("uplo", "LU", description_.half));
    }
    if (name_ == "trsm") {
      KILN_RETURN_IF_ERROR(ReadLetter("side", "LR", description_.side));
      KILN_RETURN_IF_ERROR(ReadLetter("trans_x", "NTC", description_.form));
      KILN_RETURN_IF_ERROR(ReadLetter("diag", "NU", mode_));
      description_.has_unit_diagonal = mode_ == 'U';
    } else if (name_ == "ormqr") {
      KILN_ASSIGN_OR_RETURN(const int64_t left, call_.Integer("left"));
      KILN_ASSIGN_OR_RETURN(const int64_t transpose, call_.Integer("transpose"));
      description_.side = left ? Side::kLeft : Side::kRight;
      description_.form = transpose ? Form::kAdjoint : Form::kPlain;
    } else if (name_ == "geev") {
      KILN_RETURN_IF_ERROR(ReadLetter("compute_left", "N", mode_));
      KILN_RETURN_IF_ERROR(ReadLetter("compute_right", "NV", mode_));
    } else if (name_ == "syevd" || name_ == "gesdd") {
      KILN_RETURN_IF_ERROR(ReadLetter("mode", name_ == "syevd" ? "NV" : "NSA", mode_));
    }
    description_.wants_vectors = mode_ != 'N';
    return absl::OkStatus();
  }

  absl::Status CheckShapes() {
    const int64_t m = description_.rows, n = description_.columns, diagonal = std::min(m, n);
    const int64_t order = description_.side == Side::kLeft ? m : n;
    const ElementType real = ComponentType(type_);
    const Shape a = Of(type_, {m, n}), square = Of(type_, {n, n}), info = Of(kS32, {});
    if (name_ == "potrf") return Expect({square}, {square, info});
    if (name_ == "getrf") return Expect({a}, {a, Of(kS32, {diagonal}), info});
    if (name_ == "geqrf") return Expect({a}, {a, Of(type_, {diagonal})});
    if (name_ == "trsm") return Expect({Of(type_, {order, order}), a}, {a});
    if (name_ == "syevd") return Expect({square}, {square, Of(real, {n}), info});
    if (name_ == "gtsv") {
      const Shape line = Of(type_, {m});
      return Expect({line, line, line, a}, {line, line, line, a, info});
    }
    if (name_ == "geev") {
      const Shape values = Of(type_, {n}), vectors = Of(ComplexType(real), {n, n});
      if (IsComplex(type_)) return Expect({square}, {values, vectors, vectors, info});
      return Expect({square}, {values, values, vectors, vectors, info});
    }
    if (name_ == "gesdd") {
      const bool is_full =
          mode_ == 'N' ? SizeOf(call_.results, 2, 1) == m && SizeOf(call_.results, 3, 2) == n : mode_ == 'A';
      description_.count = is_full ? m : diagonal;
      description_.second_count = is_full ? n : diagonal;
      return Expect({a}, {a, Of(real, {diagonal}), Of(type_, {m, description_.count}),
                          Of(type_, {description_.second_count, n}), info});
    }
    const int64_t columns = description_.second_count = SizeOf(call_.operands, 0, 1);
    description_.count = std::min({SizeOf(call_.operands, 1, 1), columns, name_ == "orgqr" ? m : order});
    const Shape taus = Of(type_, {description_.count});
    if (name_ == "orgqr") return Expect({Of(type_, {m, diagonal}), taus}, {a});
    return Expect({Of(type_, {order, columns}), taus, a}, {a});
  }

  // A dimension of one of the shapes, counted from the end. Zero if there is none such.
  static int64_t SizeOf(const std::vector<Shape>& shapes, size_t position, int64_t from_end) {
    if (position >= shapes.size() || shapes[position].rank() < from_end) return 0;
    return shapes[position].dimensions.end()[-from_end];
  }

  Shape Of(ElementType type, DimensionSpan sizes) const { return {type, Joined(batch_, sizes)}; }

  absl::Status Expect(const std::vector<Shape>& operands, const std::vector<Shape>& results) const {
    KILN_REQUIRE(call_.operands == operands && call_.results == results, call_.target, " should take (",
                 absl::StrJoin(operands, ", "), ") and give (", absl::StrJoin(results, ", "), ")");
    return absl::OkStatus();
  }

  const KernelCall& call_;
  const std::string_view name_;
  ElementType type_;
  Dimensions batch_;
  char mode_ = 'N';
  Call description_;
};

// Eigen holds copies of the matrices, blocks of them, and in an SVD several squares more.
int64_t MostScratch(const Call& call, const Entry& entry) {
  if (entry.name == "gtsv") return 0;
  const int64_t m = call.rows, n = call.columns, order = call.side == Side::kLeft ? m : n;
  int64_t elements = 6 * m * n + 256 * (m + n);
  if (entry.name == "trsm") elements += 3 * order * order;
  if (entry.name == "ormqr") elements += 4 * order * call.count;
  if (entry.name == "geev") elements += 4 * n * n;
  if (entry.name == "gesdd") elements += 12 * std::min(m, n) * std::min(m, n);
  if (entry.name == "gesdd" && call.wants_vectors) elements += 2 * (m * call.count + n * call.second_count);
  return elements * (entry.letter == 's' || entry.letter == 'd' ? 8 : 16);
}

}  // namespace

bool HasRoutine(std::string_view target) { return Find(target) != nullptr; }

absl::StatusOr<BuiltinCall> Describe(const KernelCall& call) {
  const Entry& entry = *Find(call.target);
  KILN_ASSIGN_OR_RETURN(const Call description, Describer(call, entry).Describe());
  const int64_t scratch = MostScratch(description, entry);
  return BuiltinCall{entry.routine, entry.symbol, BytesOfStruct(description), scratch,
                     description.batch > 1 ? scratch : 0};
}

}  // namespace kiln::lapack
