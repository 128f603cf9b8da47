// Compares Kiln's declarations with NVIDIA's headers, and has the real libraries read its descriptors.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <cstddef>
#include <type_traits>

#include "gtest/gtest.h"
#include "xla/stream_executor/host/host_device.h"
#include "xla/stream_executor/libraries/convolution.h"
#include "xla/stream_executor/libraries/fft_api.h"
#include "xla/stream_executor/libraries/matmul.h"
#include "xla/stream_executor/libraries/solver_api.h"
#include "xla/stream_executor/shared_library.h"

namespace kiln::libraries {
namespace {

using enum ElementType;

// Whether a caller that uses `Ours` passes what the callee expects. A void stands for anything.
template <typename Ours, typename Theirs>
constexpr bool Fits() {
  if constexpr (std::is_void_v<Ours>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return Fits<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else {
    const bool is_fft_handle = std::is_same_v<Ours, FftHandle> && std::is_same_v<Theirs, cufftHandle>;
    return std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> && !std::is_floating_point_v<Theirs> &&
           (sizeof(Ours) == sizeof(Theirs) || is_fft_handle);
  }
}

template <typename... Ours, typename Result, typename... Theirs>
constexpr bool Matches(int (*)(Ours...), Result (*)(Theirs...)) {
  return Fits<int, Result>() && (Fits<Ours, Theirs>() && ...);
}

#define KILN_CHECK(symbol, parameters) \
  static_assert(Matches(static_cast<int(*) parameters>(nullptr), static_cast<decltype(&symbol)>(nullptr)));
#define KILN_CHECK_TYPES(prefix, real, complex, parameters) \
  KILN_CHECK(prefix##S##real, parameters)                   \
  KILN_CHECK(prefix##D##real, parameters)                   \
  KILN_CHECK(prefix##C##complex, parameters) KILN_CHECK(prefix##Z##complex, parameters)
#define KILN_CHECK_BLAS_LT(name, parameters) KILN_CHECK(cublasLt##name, parameters)
#define KILN_CHECK_FFT(name, parameters) KILN_CHECK(cufft##name, parameters)
#define KILN_CHECK_DNN(name, parameters) KILN_CHECK(cudnn##name, parameters)
#define KILN_CHECK_SOLVER(real, complex, parameters) KILN_CHECK_TYPES(cusolverDn, real, complex, parameters)
#define KILN_CHECK_BLAS(real, complex, parameters) KILN_CHECK_TYPES(cublas, real, complex, parameters)

KILN_BLAS_LT_FUNCTIONS(KILN_CHECK_BLAS_LT)
KILN_FFT_FUNCTIONS(KILN_CHECK_FFT)
KILN_DNN_FUNCTIONS(KILN_CHECK_DNN)
KILN_SOLVER_FUNCTIONS(KILN_CHECK)
KILN_BLAS_FUNCTIONS(KILN_CHECK)
KILN_SOLVER_ROUTINES(KILN_CHECK_SOLVER)
KILN_BLAS_ROUTINES(KILN_CHECK_BLAS)

#define KILN_SAME(ours, theirs) static_assert(static_cast<int>(ours) == static_cast<int>(theirs))

KILN_SAME(kCublasLt.plain, CUBLAS_OP_N);
KILN_SAME(kCublasLt.transposed, CUBLAS_OP_T);
KILN_SAME(kCublasLt.compute_f32, CUBLAS_COMPUTE_32F);
KILN_SAME(kCublasLt.compute_tf32, CUBLAS_COMPUTE_32F_FAST_TF32);
KILN_SAME(kCublasLt.compute_f64, CUBLAS_COMPUTE_64F);
KILN_SAME(kCublasLt.compute_s32, CUBLAS_COMPUTE_32I);
KILN_SAME(kCublasLt.batch_count, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
KILN_SAME(kCublasLt.batch_stride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
KILN_SAME(kCublasLt.transpose_a, CUBLASLT_MATMUL_DESC_TRANSA);
KILN_SAME(kCublasLt.transpose_b, CUBLASLT_MATMUL_DESC_TRANSB);
KILN_SAME(kCublasLt.epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
KILN_SAME(kCublasLt.bias_type, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
KILN_SAME(kCublasLt.bias, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
KILN_SAME(kCublasLt.aux, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER);
KILN_SAME(kCublasLt.a_scale, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER);
KILN_SAME(kCublasLt.b_scale, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER);
KILN_SAME(kCublasLt.d_scale, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER);
KILN_SAME(kCublasLt.amax, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER);
KILN_SAME(kCublasLt.aux_column_stride, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD);
KILN_SAME(kCublasLt.aux_batch_stride, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE);
KILN_SAME(kCublasLt.fast_accumulation, CUBLASLT_MATMUL_DESC_FAST_ACCUM);
KILN_SAME(kCublasLt.workspace_limit, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
KILN_SAME(kCublasLt.split_sums, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
KILN_SAME(kSplitSumsInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
KILN_SAME(kCublasLt.alignments[0], CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
KILN_SAME(kCublasLt.alignments[1], CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
KILN_SAME(kCublasLt.alignments[2], CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
KILN_SAME(kCublasLt.alignments[3], CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
KILN_SAME(kCublasLt.algorithm_bytes, offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
KILN_SAME(kCublasLt.algorithm_bytes + offsetof(HeuristicTail, status),
          offsetof(cublasLtMatmulHeuristicResult_t, state));
KILN_SAME(kCublasLt.algorithm_bytes + sizeof(HeuristicTail), sizeof(cublasLtMatmulHeuristicResult_t));
KILN_SAME(kNoEpilogue, CUBLASLT_EPILOGUE_DEFAULT);
KILN_SAME(kReluBit, CUBLASLT_EPILOGUE_RELU);
KILN_SAME(kBiasBit, CUBLASLT_EPILOGUE_BIAS);
KILN_SAME(kGeluBit, CUBLASLT_EPILOGUE_GELU);
KILN_SAME(kGeluBit | kAuxBit | kBiasBit, CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
KILN_SAME(*DataTypeCode(kS8), CUDA_R_8I);
KILN_SAME(*DataTypeCode(kS32), CUDA_R_32I);
KILN_SAME(*DataTypeCode(kF8E4M3FN), CUDA_R_8F_E4M3);
KILN_SAME(*DataTypeCode(kF8E5M2), CUDA_R_8F_E5M2);
KILN_SAME(*DataTypeCode(kF16), CUDA_R_16F);
KILN_SAME(*DataTypeCode(kBF16), CUDA_R_16BF);
KILN_SAME(*DataTypeCode(kF32), CUDA_R_32F);
KILN_SAME(*DataTypeCode(kF64), CUDA_R_64F);
KILN_SAME(*DataTypeCode(kC64), CUDA_C_32F);
KILN_SAME(*DataTypeCode(kC128), CUDA_C_64F);

KILN_SAME(kC2C, CUFFT_C2C);
KILN_SAME(kR2C, CUFFT_R2C);
KILN_SAME(kC2R, CUFFT_C2R);
KILN_SAME(kZ2Z, CUFFT_Z2Z);
KILN_SAME(kD2Z, CUFFT_D2Z);
KILN_SAME(kZ2D, CUFFT_Z2D);
KILN_SAME(kFftForward, CUFFT_FORWARD);
KILN_SAME(kFftInverse, CUFFT_INVERSE);

KILN_SAME(kDnnF16, CUDNN_DATA_HALF);
KILN_SAME(kDnnBF16, CUDNN_DATA_BFLOAT16);
KILN_SAME(kDnnF32, CUDNN_DATA_FLOAT);
KILN_SAME(kDnnF64, CUDNN_DATA_DOUBLE);
KILN_SAME(kChannelsFirst, CUDNN_TENSOR_NCHW);
KILN_SAME(kChannelsLast, CUDNN_TENSOR_NHWC);
KILN_SAME(kDefaultMath, CUDNN_DEFAULT_MATH);
KILN_SAME(kTensorCoreMath, CUDNN_TENSOR_OP_MATH);
KILN_SAME(kConvertingMath, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION);
KILN_SAME(kFmaMath, CUDNN_FMA_MATH);
KILN_SAME(kCrossCorrelation, CUDNN_CROSS_CORRELATION);
KILN_SAME(true, CUDNN_DETERMINISTIC);
KILN_SAME(offsetof(DnnCandidate, status), offsetof(cudnnConvolutionFwdAlgoPerf_t, status));
KILN_SAME(offsetof(DnnCandidate, is_deterministic), offsetof(cudnnConvolutionFwdAlgoPerf_t, determinism));

KILN_SAME(kLowerHalf, CUBLAS_FILL_MODE_LOWER);
KILN_SAME(kUpperHalf, CUBLAS_FILL_MODE_UPPER);
KILN_SAME(kLeftSide, CUBLAS_SIDE_LEFT);
KILN_SAME(kRightSide, CUBLAS_SIDE_RIGHT);
KILN_SAME(kPlainForm, CUBLAS_OP_N);
KILN_SAME(kTransposedForm, CUBLAS_OP_T);
KILN_SAME(kAdjointForm, CUBLAS_OP_C);
KILN_SAME(true, CUBLAS_DIAG_UNIT);
KILN_SAME(true, CUSOLVER_EIG_MODE_VECTOR);

TEST(Vendor, HasEveryFunction) {
  EXPECT_EQ(BlasLtApi::Load(Vendor::kNvidia).status(), absl::OkStatus());
  EXPECT_EQ(FftApi::Load(Vendor::kNvidia).status(), absl::OkStatus());
  EXPECT_EQ(DnnApi::Load(Vendor::kNvidia).status(), absl::OkStatus());
  EXPECT_EQ(SolverApi::Load(Vendor::kNvidia).status(), absl::OkStatus());
}

// Descriptors need no GPU, and the library checks the size of each attribute. Its heuristic does need one.
TEST(Vendor, AcceptsTheDescriptorsOfProducts) {
  BlasLtApi api = BlasLtApi::Load(Vendor::kNvidia).value();
  api.MatmulAlgoGetHeuristic = [](void*, void*, void*, void*, void*, void*, void*, int, void*, int* count) {
    *count = 1;
    return 0;
  };
  Library<BlasLtApi> library{api, HostDevice()};
  const MatmulProblem problem{.batch = 2,
                              .m = 16,
                              .n = 32,
                              .k = 48,
                              .lhs = {kF8E4M3FN, "bmk"},
                              .rhs = {kF8E5M2, "bnk"},
                              .result = {kF8E4M3FN, "mbn"},
                              .arithmetic = Arithmetic::kFastAccumulation,
                              .scales = 2,
                              .addend = kBF16,
                              .bias = kBF16,
                              .has_result_scale = true,
                              .activation = Activation::kGelu,
                              .has_aux = true,
                              .has_amax = true};
  EXPECT_EQ(MakePlan(library, problem, 1 << 20).status(), absl::OkStatus());
}

TEST(Vendor, AgreesOnTheOutputOfConvolutions) {
  static Dimensions output;
  DnnApi api = DnnApi::Load(Vendor::kNvidia).value();
  api.GetConvolutionForwardAlgorithm_v7 = [](void*, void* input, void* filter, void* convolution, void*, int,
                                             int* count, DnnCandidate*) {
    int (*get_sizes)(void*, void*, void*, int, int*) = nullptr;
    SharedLibrary::Open({"libcudnn.so.9"})
        ->Bind("cudnnGetConvolutionNdForwardOutputDim", get_sizes)
        .IgnoreError();
    int sizes[4] = {};
    const int code = get_sizes(convolution, input, filter, 4, sizes);
    output.assign(sizes, sizes + 4);
    *count = 1;
    return code;
  };
  api.GetConvolutionForwardWorkspaceSize = [](void*, void*, void*, void*, void*, int, size_t*) { return 0; };
  Library<DnnApi> library{api, HostDevice()};
  const ConvolutionProblem problem{.type = kBF16,
                                   .input = {2, 12, 17, 20},
                                   .filter = {9, 4, 3, 2},
                                   .strides = {2, 3},
                                   .dilations = {1, 2},
                                   .padding = {1, 0},
                                   .channels_last = true};
  ASSERT_EQ(MakePlan(library, problem, 0).status(), absl::OkStatus());
  EXPECT_EQ(output, problem.Output());
}

}  // namespace
}  // namespace kiln::libraries
