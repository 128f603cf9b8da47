#pragma once

#include "xla/runtime/fft/line_plan.h"

namespace kiln::fft {

template <typename T>
void RunButterflies(const Butterflies<T>& step, void* block);

}  // namespace kiln::fft
