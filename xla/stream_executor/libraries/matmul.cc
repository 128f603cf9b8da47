// The library is column-major, so it sees each matrix transposed and computes result^T = rhs^T lhs^T. Its A
// is therefore the rhs, its B the lhs, its C the addend and its D the result.
#include "xla/stream_executor/libraries/matmul.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include "xla/base/literal.h"
#include "xla/base/status.h"

namespace kiln::libraries {
namespace {

using enum ElementType;

constexpr int64_t kAlignment = 16;

absl::StatusOr<int> CodeOf(ElementType type) {
  if (const std::optional<int> code = DataTypeCode(type)) return *code;
  return Unimplemented("no library multiplies ", type, " matrices");
}

// The type of alpha and beta.
ElementType ScaleType(const MatmulProblem& problem) {
  return IsNarrowFloat(problem.result.type) ? kF32 : problem.result.type;
}

// Without an addend C is not read, but its type must still suit the others.
ElementType AddendType(const MatmulProblem& problem) {
  return problem.addend.value_or(IsFp8(problem.result.type) ? problem.bias.value_or(kBF16)
                                                            : problem.result.type);
}

int ComputeType(const MatmulProblem& problem, const BlasLtDialect& dialect) {
  if (problem.result.type == kS32) return dialect.compute_s32;
  if (ComponentType(problem.result.type) == kF64) return dialect.compute_f64;
  return problem.arithmetic == Arithmetic::kTf32 ? dialect.compute_tf32 : dialect.compute_f32;
}

int32_t EpilogueOf(const MatmulProblem& problem) {
  const int32_t bits = (problem.bias ? kBiasBit : 0) | (problem.has_aux ? kAuxBit : 0) |
                       (problem.activation == Activation::kRelu ? kReluBit : 0) |
                       (problem.activation == Activation::kGelu ? kGeluBit : 0);
  return bits == 0 ? kNoEpilogue : bits;
}

// A matrix as the library sees it.
struct ColumnMajor {
  int64_t rows, columns, column_stride, batch_stride;

  ColumnMajor(const MatmulProblem& problem, std::string_view order) {
    const Dimensions sizes = problem.SizesOf(order), strides = RowMajorStrides(sizes);
    const size_t major = order.find_first_not_of('b'), batch = order.find('b');
    rows = sizes.back();
    columns = sizes[major];
    column_stride = strides[major];
    batch_stride = batch == order.npos ? 0 : strides[batch];
  }
};

class MatmulPlan final : public Plan {
 public:
  MatmulPlan(Library<BlasLtApi>& library, const MatmulProblem& problem)
      : api_(library.api),
        dialect_(*library.api.dialect),
        handle_(library.handles),
        problem_(problem),
        alpha_(Literal::Scalar(ScaleType(problem), problem.alpha)),
        beta_(Literal::Scalar(ScaleType(problem), problem.addend ? 1 : 0)) {}

  absl::Status Describe() {
    KILN_RETURN_IF_ERROR(AddLayout(problem_.rhs));
    KILN_RETURN_IF_ERROR(AddLayout(problem_.lhs));
    KILN_RETURN_IF_ERROR(AddLayout({AddendType(problem_), problem_.result.order}));
    KILN_RETURN_IF_ERROR(AddLayout(problem_.result));

    KILN_ASSIGN_OR_RETURN(const int scale_type, CodeOf(ScaleType(problem_)));
    void* operation = nullptr;
    KILN_LIBRARY_CALL(api_, MatmulDescCreate, &operation, ComputeType(problem_, dialect_), scale_type);
    operation_.reset(operation);
    KILN_RETURN_IF_ERROR(Set<int32_t>(
        dialect_.transpose_a, problem_.rhs.order.back() == 'n' ? dialect_.plain : dialect_.transposed));
    KILN_RETURN_IF_ERROR(Set<int32_t>(
        dialect_.transpose_b, problem_.lhs.order.back() == 'k' ? dialect_.plain : dialect_.transposed));
    KILN_RETURN_IF_ERROR(Set<int32_t>(dialect_.epilogue, EpilogueOf(problem_)));
    if (problem_.arithmetic == Arithmetic::kFastAccumulation &&
        dialect_.fast_accumulation != BlasLtDialect::kAbsent) {
      KILN_RETURN_IF_ERROR(Set<int8_t>(dialect_.fast_accumulation, 1));
    }
    if (problem_.bias) {
      KILN_ASSIGN_OR_RETURN(const int bias_type, CodeOf(*problem_.bias));
      KILN_RETURN_IF_ERROR(Set<int32_t>(dialect_.bias_type, bias_type));
    }
    if (problem_.has_aux) {
      const ColumnMajor aux(problem_, problem_.result.order);
      KILN_RETURN_IF_ERROR(Set<int64_t>(dialect_.aux_column_stride, aux.column_stride));
      KILN_RETURN_IF_ERROR(Set<int64_t>(dialect_.aux_batch_stride, aux.batch_stride));
    }
    // The heuristic reads from the pointers which features are wanted, and how they will be aligned.
    const std::vector<void*> stand_ins(problem_.Operands().size() + problem_.Results().size(),
                                       reinterpret_cast<void*>(kAlignment));
    return SetPointers(stand_ins.data()).status();
  }

  absl::Status FindAlgorithms(int64_t workspace_limit) {
    void* preference = nullptr;
    KILN_LIBRARY_CALL(api_, MatmulPreferenceCreate, &preference);
    const Owned owned(preference, api_.MatmulPreferenceDestroy);
    const uint64_t limit = workspace_limit;
    KILN_LIBRARY_CALL(api_, MatmulPreferenceSetAttribute, preference, dialect_.workspace_limit, &limit,
                      sizeof(limit));
    if (IsNarrowFloat(problem_.result.type) && dialect_.split_sums != BlasLtDialect::kAbsent) {
      KILN_LIBRARY_CALL(api_, MatmulPreferenceSetAttribute, preference, dialect_.split_sums,
                        &kSplitSumsInComputeType, sizeof(uint32_t));
    }
    for (size_t i = 0; i < layouts_.size(); ++i) {
      if (dialect_.alignments[i] == BlasLtDialect::kAbsent) continue;
      KILN_LIBRARY_CALL(api_, MatmulPreferenceSetAttribute, preference, dialect_.alignments[i],
                        &alignments_[i], sizeof(uint32_t));
    }
    const size_t result_bytes = dialect_.algorithm_bytes + sizeof(HeuristicTail);
    heuristics_.resize(kMostAlgorithms * result_bytes / sizeof(uint64_t));
    int count = 0;
    KILN_LIBRARY_CALL(api_, MatmulAlgoGetHeuristic, handle_, operation_.get(), layouts_[0].get(),
                      layouts_[1].get(), layouts_[2].get(), layouts_[3].get(), preference, kMostAlgorithms,
                      heuristics_.data(), &count);
    for (int i = 0; i < count; ++i) {
      const std::byte* const result =
          reinterpret_cast<const std::byte*>(heuristics_.data()) + i * result_bytes;
      HeuristicTail tail;
      std::memcpy(&tail, result + dialect_.algorithm_bytes, sizeof(tail));
      if (tail.status != 0 || tail.workspace_bytes > limit) continue;
      algorithms_.push_back(result);
      workspace_bytes_ = std::max<int64_t>(workspace_bytes_, tail.workspace_bytes);
    }
    if (algorithms_.empty()) return Unimplemented(api_.name, " has no algorithm for this product");
    return absl::OkStatus();
  }

  int algorithm_count() const override { return std::ssize(algorithms_); }
  int64_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status Enqueue(Stream& stream, int algorithm, void* const* buffers, void* workspace) override {
    const std::lock_guard lock(mutex_);  // The operation holds this call's pointers.
    KILN_ASSIGN_OR_RETURN(const Outputs outputs, SetPointers(buffers));
    KILN_LIBRARY_CALL(api_, Matmul, handle_, operation_.get(), alpha_.bytes().data(), buffers[1],
                      layouts_[0].get(), buffers[0], layouts_[1].get(), beta_.bytes().data(), outputs.c,
                      layouts_[2].get(), outputs.d, layouts_[3].get(), algorithms_[algorithm], workspace,
                      workspace_bytes_, stream.native_handle());
    return absl::OkStatus();
  }

 private:
  struct Outputs {
    void *c, *d;
  };

  template <typename Value>
  absl::Status Set(int attribute, Value value) {
    KILN_LIBRARY_CALL(api_, MatmulDescSetAttribute, operation_.get(), attribute, &value, sizeof(value));
    return absl::OkStatus();
  }

  // Puts the buffers that the operation names into it, and returns the two others that follow lhs and rhs.
  absl::StatusOr<Outputs> SetPointers(void* const* buffers) {
    void* const* next = buffers + 2;
    absl::Status status;
    const auto take = [&](bool is_present, int attribute) {
      if (is_present) status.Update(Set<void*>(attribute, *next++));
    };
    take(problem_.scales > 0, dialect_.b_scale);
    take(problem_.scales > 1, dialect_.a_scale);
    void* const addend = problem_.addend ? *next++ : nullptr;
    take(problem_.bias.has_value(), dialect_.bias);
    take(problem_.has_result_scale, dialect_.d_scale);
    void* const result = *next++;
    take(problem_.has_aux, dialect_.aux);
    take(problem_.has_amax, dialect_.amax);
    KILN_RETURN_IF_ERROR(status);
    // C may be D only if their layouts are equal, and otherwise may be null since beta is zero.
    const bool is_in_place = !problem_.addend && AddendType(problem_) == problem_.result.type;
    return Outputs{is_in_place ? result : addend, result};
  }

  absl::Status AddLayout(const MatmulProblem::Matrix& matrix) {
    KILN_ASSIGN_OR_RETURN(const int type, CodeOf(matrix.type));
    const ColumnMajor view(problem_, matrix.order);
    void* layout = nullptr;
    KILN_LIBRARY_CALL(api_, MatrixLayoutCreate, &layout, type, view.rows, view.columns, view.column_stride);
    layouts_.emplace_back(layout, api_.MatrixLayoutDestroy);
    alignments_.push_back(std::gcd(kAlignment, view.batch_stride * ByteWidth(matrix.type)));
    const int32_t batch = problem_.batch;
    KILN_LIBRARY_CALL(api_, MatrixLayoutSetAttribute, layout, dialect_.batch_count, &batch, sizeof(batch));
    KILN_LIBRARY_CALL(api_, MatrixLayoutSetAttribute, layout, dialect_.batch_stride, &view.batch_stride,
                      sizeof(view.batch_stride));
    return absl::OkStatus();
  }

  const BlasLtApi& api_;
  const BlasLtDialect& dialect_;
  void* const handle_;
  const MatmulProblem problem_;
  const Literal alpha_, beta_;

  std::vector<Owned> layouts_;  // Of A, B, C and D.
  std::vector<uint32_t> alignments_;
  std::vector<uint64_t> heuristics_;
  std::vector<const void*> algorithms_;  // Within `heuristics_`.
  int64_t workspace_bytes_ = 0;

  std::mutex mutex_;
  Owned operation_{nullptr, api_.MatmulDescDestroy};
};

}  // namespace

double LargestFinite(ElementType fp8) {
  uint64_t bits = 0x7F;
  while (!std::isfinite(DecodeFloat(fp8, bits))) --bits;
  return DecodeFloat(fp8, bits);
}

int64_t MatmulProblem::SizeOf(char letter) const {
  return letter == 'b' ? batch : letter == 'm' ? m : letter == 'n' ? n : k;
}

Dimensions MatmulProblem::SizesOf(std::string_view order) const {
  Dimensions sizes;
  for (const char letter : order) sizes.push_back(SizeOf(letter));
  return sizes;
}

std::vector<Shape> MatmulProblem::Operands() const {
  std::vector<Shape> shapes = {{lhs.type, SizesOf(lhs.order)}, {rhs.type, SizesOf(rhs.order)}};
  shapes.insert(shapes.end(), scales, {kF32});
  if (addend) shapes.push_back({*addend, SizesOf(result.order)});
  if (bias) shapes.push_back({*bias, {n}});
  if (has_result_scale) shapes.push_back({kF32});
  return shapes;
}

std::vector<Shape> MatmulProblem::Results() const {
  std::vector<Shape> shapes(has_aux ? 2 : 1, {result.type, SizesOf(result.order)});
  if (has_amax) shapes.push_back({kF32});
  return shapes;
}

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<BlasLtApi>& library, const MatmulProblem& problem,
                                               int64_t workspace_limit) {
  auto plan = std::make_unique<MatmulPlan>(library, problem);
  KILN_RETURN_IF_ERROR(plan->Describe());
  KILN_RETURN_IF_ERROR(plan->FindAlgorithms(workspace_limit));
  return plan;
}

}  // namespace kiln::libraries
