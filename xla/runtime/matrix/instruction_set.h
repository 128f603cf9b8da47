// The instruction sets that the routines are compiled for.
#pragma once

namespace kiln {

// Each includes the one before. In Highway's terms: SSE2 or on Arm NEON, AVX2, AVX3, AVX3_DL and AVX3_ZEN4.
enum class InstructionSet { kBaseline, kAvx2, kAvx512, kAvx512Vnni, kAvx512Bf16 };

}  // namespace kiln
