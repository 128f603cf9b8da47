// Finds each API's functions in its shared library, and makes its handles.
#include "xla/base/status.h"
#include "xla/stream_executor/libraries/blas_lt_api.h"
#include "xla/stream_executor/libraries/dnn_api.h"
#include "xla/stream_executor/libraries/fft_api.h"
#include "xla/stream_executor/libraries/solver_api.h"
#include "xla/stream_executor/shared_library.h"

namespace kiln::libraries {
namespace {

// Binds functions whose names share a prefix, and keeps the first failure.
struct Binder {
  const SharedLibrary& library;
  std::string prefix;
  absl::Status& status;

  template <typename Function>
  void operator()(std::string_view name, Function*& function) const {
    status.Update(library.Bind(absl::StrCat(prefix, name).c_str(), function));
  }
};

template <typename Api>
absl::StatusOr<Api> IfBound(const absl::Status& status, const Api& api) {
  if (!status.ok()) return status;
  return api;
}

}  // namespace

#define KILN_BIND(name, parameters) bind(#name, api.name);
#define KILN_BIND_ROUTINE(real, complex, parameters) bind(is_complex ? #complex : #real, routines.real);

absl::StatusOr<BlasLtApi> BlasLtApi::Load(Vendor vendor) {
  const bool is_amd = vendor == Vendor::kAmd;
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library,
                        is_amd ? SharedLibrary::Open({"libhipblaslt.so.1", "libhipblaslt.so.0"})
                               : SharedLibrary::Open({"libcublasLt.so.13", "libcublasLt.so.12"}));
  BlasLtApi api{is_amd ? "hipBLASLt" : "cuBLASLt", is_amd ? &kHipblasLt : &kCublasLt};
  absl::Status status;
  const Binder bind{library, is_amd ? "hipblasLt" : "cublasLt", status};
  KILN_BLAS_LT_FUNCTIONS(KILN_BIND)
  return IfBound(status, api);
}

absl::Status BlasLtApi::Open(Handles& handle) const {
  KILN_LIBRARY_CALL(*this, Create, &handle);
  return absl::OkStatus();
}

absl::StatusOr<FftApi> FftApi::Load(Vendor vendor) {
  const bool is_amd = vendor == Vendor::kAmd;
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library,
                        is_amd ? SharedLibrary::Open({"libhipfft.so.0"})
                               : SharedLibrary::Open({"libcufft.so.12", "libcufft.so.11"}));
  FftApi api{is_amd ? "hipFFT" : "cuFFT"};
  absl::Status status;
  const Binder bind{library, is_amd ? "hipfft" : "cufft", status};
  KILN_FFT_FUNCTIONS(KILN_BIND)
  return IfBound(status, api);
}

absl::StatusOr<DnnApi> DnnApi::Load(Vendor vendor) {
  if (vendor != Vendor::kNvidia) return absl::NotFoundError("cuDNN needs an NVIDIA GPU");
  KILN_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open({"libcudnn.so.9"}));
  DnnApi api;
  absl::Status status;
  const Binder bind{library, "cudnn", status};
  KILN_DNN_FUNCTIONS(KILN_BIND)
  return IfBound(status, api);
}

absl::Status DnnApi::Open(Handles& handle) const {
  KILN_LIBRARY_CALL(*this, Create, &handle);
  return absl::OkStatus();
}

absl::StatusOr<SolverApi> SolverApi::Load(Vendor vendor) {
  if (vendor != Vendor::kNvidia) return absl::NotFoundError("cuSOLVER needs an NVIDIA GPU");
  KILN_ASSIGN_OR_RETURN(const SharedLibrary blas,
                        SharedLibrary::Open({"libcublas.so.13", "libcublas.so.12"}));
  KILN_ASSIGN_OR_RETURN(const SharedLibrary solver,
                        SharedLibrary::Open({"libcusolver.so.12", "libcusolver.so.11"}));
  SolverApi api;
  absl::Status status;
  {
    const Binder bind{solver, "", status};
    KILN_SOLVER_FUNCTIONS(KILN_BIND)
  }
  {
    const Binder bind{blas, "", status};
    KILN_BLAS_FUNCTIONS(KILN_BIND)
  }
  for (size_t i = 0; i < kSolverTypes.size(); ++i) {
    const std::string_view letter = std::string_view("SDCZ").substr(i, 1);
    const bool is_complex = IsComplex(kSolverTypes[i]);
    SolverRoutines& routines = api.routines[i];
    {
      const Binder bind{solver, absl::StrCat("cusolverDn", letter), status};
      KILN_SOLVER_ROUTINES(KILN_BIND_ROUTINE)
    }
    const Binder bind{blas, absl::StrCat("cublas", letter), status};
    KILN_BLAS_ROUTINES(KILN_BIND_ROUTINE)
  }
  return IfBound(status, api);
}

absl::Status SolverApi::Open(Handles& handles) const {
  KILN_LIBRARY_CALL(*this, cusolverDnCreate, &handles.solver);
  KILN_LIBRARY_CALL(*this, cublasCreate_v2, &handles.blas);
  KILN_LIBRARY_CALL(*this, cusolverDnCreateSyevjInfo, &handles.syevj_settings);
  KILN_LIBRARY_CALL(*this, cusolverDnCreateGesvdjInfo, &handles.gesvdj_settings);
  return absl::OkStatus();
}

}  // namespace kiln::libraries
