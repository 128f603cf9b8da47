#include "xla/runtime/builtin/lapack_calls.h"

#include <algorithm>
#include <type_traits>

#include "xla/runtime/builtin/steps.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

namespace kiln::lapack {
namespace {

// One problem of a batch. Buffers are numbered as in the call: its operands, then its results.
template <typename T>
class Problem {
 public:
  Problem(const Call& call, void* const* buffers, int64_t position)
      : call_(call), buffers_(buffers), position_(position) {}

  void RunPotrf() const { Info(2) = Potrf(call_.half, Updated(0, 1)); }
  void RunGetrf() const { Info(3) = Getrf(Updated(0, 1), At<int32_t>(2, diagonal())); }
  void RunGeqrf() const { Geqrf(Updated(0, 1), At<T>(2, diagonal())); }
  void RunOrgqr() const { Orgqr(Updated(0, 2), call_.count, At<T>(1, call_.count)); }

  void RunTrsm() const {
    Trsm(call_.side, call_.half, call_.form, call_.has_unit_diagonal, MatrixAt<const T>(0, order(), order()),
         Updated(1, 2));
  }

  void RunGtsv() const {
    const int64_t n = call_.rows;
    Info(8) = Gtsv(Copied(0, 4, n) + 1, Copied(1, 5, n), Copied(2, 6, n), Updated(3, 7));
  }

  void RunOrmqr() const {
    Matrix<const T> reflectors = MatrixAt<const T>(0, order(), call_.second_count);
    reflectors.columns = call_.count;
    Ormqr(call_.side, call_.form != Form::kPlain, reflectors, At<T>(1, call_.count), Updated(2, 3));
  }

  void RunSyevd() const {
    Info(3) = Syevd(call_.half, call_.wants_vectors, Updated(0, 1), At<Real<T>>(2, call_.rows));
  }

  // The eigenvalues of a real matrix are two results, of their real and imaginary parts.
  void RunGeev() const {
    using Complex = std::complex<Real<T>>;
    constexpr bool kIsReal = std::is_floating_point_v<T>;
    const int64_t n = call_.rows;
    const Scratch parts(n * sizeof(Complex));
    Complex* const values = kIsReal ? parts.data<Complex>() : At<Complex>(1, n);
    const auto vectors = call_.wants_vectors ? MatrixAt<Complex>(kIsReal ? 4 : 3, n, n) : Matrix<Complex>();
    const int info = Info(kIsReal ? 5 : 4) = values ? Geev(MatrixAt<const T>(0, n, n), values, vectors) : -1;
    for (int64_t i = 0; kIsReal && info == 0 && i < n; ++i) {
      At<Real<T>>(1, n)[i] = values[i].real();
      At<Real<T>>(2, n)[i] = values[i].imag();
    }
  }

  void RunGesdd() const {
    const bool wanted = call_.wants_vectors;
    Info(5) = Gesdd(MatrixAt<const T>(0, call_.rows, call_.columns), At<Real<T>>(2, diagonal()),
                    wanted ? MatrixAt<T>(3, call_.rows, call_.count) : Matrix<T>(),
                    wanted ? MatrixAt<T>(4, call_.second_count, call_.columns) : Matrix<T>());
  }

 private:
  int64_t diagonal() const { return std::min(call_.rows, call_.columns); }
  int64_t order() const { return call_.side == Side::kLeft ? call_.rows : call_.columns; }

  template <typename Element>
  Element* At(int buffer, int64_t size) const {
    return static_cast<Element*>(buffers_[buffer]) + position_ * size;
  }
  template <typename Element>
  Matrix<Element> MatrixAt(int buffer, int64_t rows, int64_t columns) const {
    return {At<Element>(buffer, rows * columns), rows, columns};
  }
  int32_t& Info(int buffer) const { return *At<int32_t>(buffer, 1); }

  // A result that starts out as an operand.
  T* Copied(int operand, int result, int64_t size) const {
    CopyBytes(At<T>(operand, size), At<T>(result, size), size * sizeof(T));
    return At<T>(result, size);
  }
  Matrix<T> Updated(int operand, int result) const {
    return {Copied(operand, result, call_.rows * call_.columns), call_.rows, call_.columns};
  }

  const Call& call_;
  void* const* const buffers_;
  const int64_t position_;
};

template <typename T>
bool RunBatch(void (Problem<T>::*run)() const, const Call& call, void* const* buffers) {
  ForEachRange(call.batch, 64 * call.rows * call.columns, /*threaded=*/true, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) (Problem<T>(call, buffers, i).*run)();
  });
  return true;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define KILN_DEFINE(Routine, name, T, letter)                                             \
  bool kiln_##letter##name(const void* call, void* const* buffers) {                      \
    return RunBatch(&Problem<T>::Run##Routine, *static_cast<const Call*>(call), buffers); \
  }
// NOLINTEND(bugprone-macro-parentheses)
KILN_LAPACK_ROUTINES(KILN_DEFINE)

}  // namespace kiln::lapack
