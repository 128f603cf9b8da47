#pragma once

#include "xla/runtime/fft/line_plan.h"
#include "xla/runtime/fft/prefetcher.h"

namespace kiln::fft {

template <typename T>
void RunButterflies(const Butterflies<T>& step, void* block, Prefetcher& prefetcher);

}  // namespace kiln::fft
