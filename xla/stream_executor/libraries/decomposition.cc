#include "xla/stream_executor/libraries/decomposition.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "xla/base/literal.h"
#include "xla/base/status.h"

namespace kiln::libraries {
namespace {

using enum DecompositionProblem::Routine;

// cuBLAS gives each matrix of a batch a few blocks, where cuSOLVER gives one matrix the whole GPU.
constexpr int64_t kMostRowsPerBatchedLu = 128;

// Whether one call takes the whole batch.
bool IsBatched(const DecompositionProblem& problem) {
  if (problem.batch == 1) return false;
  switch (problem.routine) {
    case kPotrf:
    case kTrsm: return true;
    case kGetrf: return problem.m == problem.n && problem.m <= kMostRowsPerBatchedLu * problem.batch;
    case kSyevd: return problem.m <= kLargestBatchedJacobi;
    case kGesvdj: return problem.m <= kLargestBatchedJacobi && problem.k == problem.m;
    default: return false;
  }
}

// How many of the first operands such a call finds through tables of pointers on the device.
int TableCount(const DecompositionProblem& problem) {
  if (!IsBatched(problem) || problem.routine == kSyevd || problem.routine == kGesvdj) return 0;
  return problem.routine == kTrsm ? 2 : 1;
}

class DecompositionPlan final : public Plan {
 public:
  DecompositionPlan(Library<SolverApi>& library, const DecompositionProblem& problem)
      : library_(library),
        routines_(library.api.routines[std::ranges::find(kSolverTypes, problem.type) - kSolverTypes.begin()]),
        handles_(library.handles),
        problem_(problem),
        one_(Literal::Scalar(problem.type, 1)),
        operand_count_(problem.Operands().size()) {
    for (const std::vector<Shape>& shapes : {problem.Operands(), problem.Results()}) {
      for (const Shape& shape : shapes) matrix_bytes_.push_back(shape.byte_size() / problem.batch);
    }
  }

  absl::Status MeasureWork() {
    if (TableCount(problem_) > 0 || problem_.routine == kTrsm) return absl::OkStatus();
    const std::lock_guard lock(library_.mutex);
    const auto& [routine, type, batch, m, n, k, half, side, form, has_unit_diagonal, wants_vectors] =
        problem_;
    void* const handle = handles_.solver;
    int* const size = &work_size_;
    const bool is_batched = IsBatched(problem_);
    if (routine == kPotrf) KILN_LIBRARY_CALL(routines_, potrf_bufferSize, handle, half, n, nullptr, m, size);
    if (routine == kGetrf) KILN_LIBRARY_CALL(routines_, getrf_bufferSize, handle, m, n, nullptr, m, size);
    if (routine == kGeqrf) KILN_LIBRARY_CALL(routines_, geqrf_bufferSize, handle, m, n, nullptr, m, size);
    if (routine == kGesvd) KILN_LIBRARY_CALL(routines_, gesvd_bufferSize, handle, m, n, size);
    if (routine == kOrgqr) {
      KILN_LIBRARY_CALL(routines_, orgqr_bufferSize, handle, m, n, k, nullptr, m, nullptr, size);
    } else if (routine == kOrmqr) {
      KILN_LIBRARY_CALL(routines_, ormqr_bufferSize, handle, side, form, m, n, k, nullptr, SideRows(),
                        nullptr, nullptr, m, size);
    } else if (routine == kSyevd && is_batched) {
      KILN_LIBRARY_CALL(routines_, syevjBatched_bufferSize, handle, true, half, n, nullptr, m, nullptr, size,
                        handles_.syevj_settings, batch);
    } else if (routine == kSyevd) {
      KILN_LIBRARY_CALL(routines_, syevd_bufferSize, handle, true, half, n, nullptr, m, nullptr, size);
    } else if (routine == kGesvdj && is_batched) {
      KILN_LIBRARY_CALL(routines_, gesvdjBatched_bufferSize, handle, wants_vectors, m, n, nullptr, m, nullptr,
                        nullptr, m, nullptr, n, size, handles_.gesvdj_settings, batch);
    } else if (routine == kGesvdj) {
      KILN_LIBRARY_CALL(routines_, gesvdj_bufferSize, handle, wants_vectors, k < m, m, n, nullptr, m, nullptr,
                        nullptr, m, nullptr, n, size, handles_.gesvdj_settings);
    }
    if (work_size_ < 0) return Unimplemented("the matrix is too large for cuSOLVER");
    return absl::OkStatus();
  }

  int64_t workspace_bytes() const override {
    return int64_t{work_size_} * ByteWidth(problem_.type) +
           TableCount(problem_) * problem_.batch * sizeof(void*);
  }
  bool can_be_captured() const override { return false; }  // Many routines wait for the stream.

  absl::Status Enqueue(Stream& stream, int, void* const* buffers, void* workspace) override {
    KILN_RETURN_IF_ERROR(WriteTables(stream, buffers, workspace));
    const std::lock_guard lock(library_.mutex);
    KILN_LIBRARY_CALL(library_.api, cusolverDnSetStream, handles_.solver, stream.native_handle());
    KILN_LIBRARY_CALL(library_.api, cublasSetStream_v2, handles_.blas, stream.native_handle());
    if (IsBatched(problem_)) return EnqueueAll(buffers, workspace);
    std::vector<void*> matrices(matrix_bytes_.size());
    for (int64_t number = 0; number < problem_.batch; ++number) {
      for (size_t i = 0; i < matrices.size(); ++i) matrices[i] = MatrixAt(buffers, i, number);
      KILN_RETURN_IF_ERROR(EnqueueOne(matrices.data(), workspace));
    }
    return absl::OkStatus();
  }

 private:
  // Of the reflectors or the triangle.
  int SideRows() const { return problem_.side == kLeftSide ? problem_.m : problem_.n; }
  int* InfoOf(void* const* buffers) const { return static_cast<int*>(buffers[matrix_bytes_.size() - 1]); }
  void* MatrixAt(void* const* buffers, size_t position, int64_t number) const {
    return static_cast<std::byte*>(buffers[position]) + number * matrix_bytes_[position];
  }

  absl::Status WriteTables(Stream& stream, void* const* buffers, void* workspace) const {
    std::vector<void*> tables;
    for (int table = 0; table < TableCount(problem_); ++table) {
      for (int64_t number = 0; number < problem_.batch; ++number) {
        tables.push_back(MatrixAt(buffers, table, number));
      }
    }
    if (tables.empty()) return absl::OkStatus();
    const absl::Status status = stream.Copy(tables.data(), workspace, tables.size() * sizeof(void*));
    stream.OnCompletion([kept = std::move(tables)](absl::Status) {});
    return status;
  }

  absl::Status EnqueueOne(void* const* in, void* work) const {
    const auto& [routine, type, batch, m, n, k, half, side, form, has_unit_diagonal, wants_vectors] =
        problem_;
    void* const* const out = in + operand_count_;
    void *const handle = handles_.solver, *const a = out[0];
    int* const info = InfoOf(in);
    switch (routine) {
      case kPotrf: KILN_LIBRARY_CALL(routines_, potrf, handle, half, n, a, m, work, work_size_, info); break;
      case kGetrf:
        KILN_LIBRARY_CALL(routines_, getrf, handle, m, n, a, m, work, static_cast<int*>(out[1]), info);
        break;
      case kGeqrf:
        KILN_LIBRARY_CALL(routines_, geqrf, handle, m, n, a, m, out[1], work, work_size_, info);
        break;
      case kOrgqr:
        KILN_LIBRARY_CALL(routines_, orgqr, handle, m, n, k, a, m, in[1], work, work_size_, info);
        break;
      case kOrmqr:
        KILN_LIBRARY_CALL(routines_, ormqr, handle, side, form, m, n, k, in[1], SideRows(), in[2], a, m, work,
                          work_size_, info);
        break;
      case kSyevd:
        KILN_LIBRARY_CALL(routines_, syevd, handle, true, half, n, a, m, out[1], work, work_size_, info);
        break;
      case kGesvd: {
        const signed char job = !wants_vectors ? 'N' : k < m ? 'S' : 'A';
        KILN_LIBRARY_CALL(routines_, gesvd, handle, job, job, m, n, a, m, out[1], out[2], m, out[3], n, work,
                          work_size_, nullptr, info);
        break;
      }
      case kGesvdj:
        KILN_LIBRARY_CALL(routines_, gesvdj, handle, wants_vectors, k < m, m, n, a, m, out[1], out[2], m,
                          out[3], n, work, work_size_, info, handles_.gesvdj_settings);
        break;
      case kTrsm:
        KILN_LIBRARY_CALL(routines_, trsm_v2, handles_.blas, side, half, form, has_unit_diagonal, m, n,
                          one_.bytes().data(), in[1], SideRows(), a, m);
        break;
    }
    return absl::OkStatus();
  }

  absl::Status EnqueueAll(void* const* in, void* work) const {
    const auto& [routine, type, batch, m, n, k, half, side, form, has_unit_diagonal, wants_vectors] =
        problem_;
    void* const* const out = in + operand_count_;
    void** const table = static_cast<void**>(work);
    int* const info = InfoOf(in);
    if (routine == kPotrf) {
      KILN_LIBRARY_CALL(routines_, potrfBatched, handles_.solver, half, n, table, m, info, batch);
    } else if (routine == kGetrf) {
      KILN_LIBRARY_CALL(routines_, getrfBatched, handles_.blas, n, table, m, static_cast<int*>(out[1]), info,
                        batch);
    } else if (routine == kTrsm) {
      KILN_LIBRARY_CALL(routines_, trsmBatched, handles_.blas, side, half, form, has_unit_diagonal, m, n,
                        one_.bytes().data(), table + batch, SideRows(), table, m, batch);
    } else if (routine == kSyevd) {
      KILN_LIBRARY_CALL(routines_, syevjBatched, handles_.solver, true, half, n, out[0], m, out[1], work,
                        work_size_, info, handles_.syevj_settings, batch);
    } else {
      KILN_LIBRARY_CALL(routines_, gesvdjBatched, handles_.solver, wants_vectors, m, n, out[0], m, out[1],
                        out[2], m, out[3], n, work, work_size_, info, handles_.gesvdj_settings, batch);
    }
    return absl::OkStatus();
  }

  Library<SolverApi>& library_;
  const SolverRoutines& routines_;
  const SolverApi::Handles& handles_;
  const DecompositionProblem problem_;
  const Literal one_;
  const size_t operand_count_;
  std::vector<int64_t> matrix_bytes_;  // What one member of the batch takes of each buffer.
  int work_size_ = 0;                  // In elements.
};

}  // namespace

std::vector<Shape> DecompositionProblem::Operands() const {
  const Shape a{type, {batch, n, m}}, taus{type, {batch, k}};
  const int64_t side_rows = side == kLeftSide ? m : n;
  switch (routine) {
    case kOrgqr: return {a, taus};
    case kOrmqr: return {a, {type, {batch, k, side_rows}}, taus};
    case kTrsm: return {a, {type, {batch, side_rows, side_rows}}};
    default: return {a};
  }
}

std::vector<Shape> DecompositionProblem::Results() const {
  const Shape a{type, {batch, n, m}}, diagonal{type, {batch, std::min(m, n)}},
      info{ElementType::kS32, {batch}};
  const Shape values = diagonal.WithType(ComponentType(type));
  switch (routine) {
    case kGetrf: return {a, diagonal.WithType(ElementType::kS32), info};
    case kGeqrf: return {a, diagonal, info};
    case kSyevd: return {a, values, info};
    case kGesvd:
    case kGesvdj: return {a, values, {type, {batch, k, m}}, {type, {batch, n, n}}, info};
    case kTrsm: return {a};
    default: return {a, info};
  }
}

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<SolverApi>& library,
                                               const DecompositionProblem& problem, int64_t) {
  auto plan = std::make_unique<DecompositionPlan>(library, problem);
  KILN_RETURN_IF_ERROR(plan->MeasureWork());
  return plan;
}

}  // namespace kiln::libraries
