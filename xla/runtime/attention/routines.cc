#include "xla/runtime/attention/routines.h"

// One more target than other routines have, for its bf16 products.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_AVX2 | HWY_SSE2))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/attention/routines.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "xla/runtime/attention/softmax-inl.h"
#include "xla/runtime/attention/streaming-inl.h"

namespace kiln::HWY_NAMESPACE {
namespace {

constexpr attention::Routines kRoutines = {
    .type = kWorkingType,
    .instruction_set = HWY_TARGET == HWY_AVX3_ZEN4 ? InstructionSet::kAvx512Bf16
                       : HWY_TARGET == HWY_AVX3    ? InstructionSet::kAvx512
                       : HWY_TARGET == HWY_AVX2    ? InstructionSet::kAvx2
                                                   : InstructionSet::kBaseline,
    .widen = Widen,
    .stream = Stream,
    .softmax = Softmax,
    .finish = Finish,
};

}  // namespace
}  // namespace kiln::HWY_NAMESPACE

#if HWY_ONCE
namespace kiln::attention {

const Routines& RoutinesFor(const AttentionProblem& problem) {
  const int64_t targets = hwy::SupportedTargets();
  // Every 8-bit float is also a bf16.
  const bool fits_bf16 = problem.query_type == ElementType::kBF16 &&
                         (problem.cache_type == ElementType::kBF16 || ByteWidth(problem.cache_type) == 1);
  if (fits_bf16 && (targets & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) != 0) return N_AVX3_ZEN4::kRoutines;
  if ((targets & HWY_AVX3) != 0) return N_AVX3::kRoutines;
  return (targets & HWY_AVX2) != 0 ? N_AVX2::kRoutines : N_SSE2::kRoutines;
}

}  // namespace kiln::attention
#endif
