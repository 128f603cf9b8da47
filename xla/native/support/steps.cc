// The runtime's routines, under the names by which entry code calls them.
#include "xla/runtime/builtin/steps.h"

#include <algorithm>

#include "xla/native/support/abi.h"
#include "xla/runtime/fft/transform.h"
#include "xla/runtime/matrix/product.h"
#include "xla/runtime/sort/sort_rows.h"
#include "xla/runtime/sort/top_k.h"

namespace kiln::native {

void kiln_reserve_with_product(int64_t caller_bytes, int64_t worker_bytes) {
  kiln_reserve(caller_bytes + MostProductScratch(), worker_bytes + MostProductScratch());
}

void kiln_prepare_fft(FftCall* call) {
  const fft::Transform* const transform =
      fft::Transform::For({std::span(call->dimensions, call->rank), std::span(call->axes, call->axis_count),
                           call->is_real != 0, call->is_double != 0, call->inverse != 0})
          .release();
  call->transform = transform;
  kiln_reserve(transform->MostScratch(/*of_caller=*/true), transform->MostScratch(/*of_caller=*/false));
}

bool kiln_run_tasks(KernelFunction function, void* const* buffers, int64_t count, int64_t scratch_size,
                    int64_t threaded) {
  static constexpr std::atomic<int32_t> kNeverCancelled = 0;
  return RunTasks({function, count, scratch_size, threaded != 0}, buffers, &kNeverCancelled);
}

void kiln_copy(const void* from, void* to, int64_t size) { CopyBytes(from, to, size); }

void kiln_bring_home(int64_t count, void** places, void* const* homes, const int64_t* sizes) {
  for (int64_t i = 0; i < count; ++i) {
    char *const place = static_cast<char*>(places[i]), *const home = static_cast<char*>(homes[i]);
    if (place == home) continue;
    // A later result whose contents are there changes places with this one.
    int64_t later = i + 1;
    while (later < count && (places[later] != home || sizes[later] == 0)) ++later;
    if (later == count) {
      CopyBytes(place, home, sizes[i]);
    } else {
      std::swap_ranges(place, place + sizes[i], home);
      places[later] = place;
    }
  }
}

bool kiln_fft(const FftCall* call, void* const* buffers) {
  return static_cast<const fft::Transform*>(call->transform)
      ->Run(buffers[0], buffers[1], call->threaded != 0);
}

bool kiln_sort(const SortCall* call, void* const* buffers) {
  sort::Operand operands[SortCall::kMostOperands];
  for (int64_t i = 0; i < call->operand_count; ++i) {
    operands[i] = {buffers[i], buffers[call->operand_count + i], call->element_sizes[i]};
  }
  return sort::SortRows(absl::MakeConstSpan(operands, call->operand_count), call->rows, call->length);
}

bool kiln_top_k(const TopKCall* call, void* const* buffers) {
  return sort::SelectTopK({call->is_unsigned != 0, call->is_float != 0, static_cast<int>(call->element_size),
                           call->rows, call->length, call->k, call->largest != 0},
                          buffers[0], buffers[1], static_cast<int32_t*>(buffers[2]));
}

}  // namespace kiln::native
