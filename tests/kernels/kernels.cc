// What a user would write against kiln/kernel.h, for the host and for the emulator.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "xla/runtime/custom/kiln_kernel.h"

namespace {

const char* CheckFloats(const KilnKernelCall* call) {
  const bool fits =
      call->operand_count == 1 && call->result_count == 1 && std::strcmp(call->operands[0].type, "f32") == 0;
  return fits ? nullptr : "it takes one f32 array";
}

// Reverses its operand in place, through scratch memory, and adds the attribute `offset`.
const char* Reverse(const KilnKernelCall* call) {
  std::memcpy(call->scratch, call->results[0].data, call->results[0].element_count * sizeof(float));
  const auto move_one = [](void* context, int64_t i) {
    const auto* const call = static_cast<const KilnKernelCall*>(context);
    static_cast<float*>(call->results[0].data)[i] =
        static_cast<float*>(call->scratch)[call->results[0].element_count - 1 - i] +
        static_cast<float>(call->number(call, "offset", 0));
  };
  call->parallel_for(call->results[0].element_count, move_one, const_cast<KilnKernelCall*>(call));
  return call->text(call, "failure", nullptr);
}

// Copies. Of the values of `variant`, 2 is wrong, 3 fails, and the one in TEST_EXIT_AT ends the process.
const char* Copy(const KilnKernelCall* call) {
  const int64_t variant = call->integer(call, "variant", -1);
  if (const char* const last = std::getenv("TEST_EXIT_AT"); last && last[0] - '0' == variant) std::_Exit(9);
  if (variant != 2) {
    std::memcpy(call->results[0].data, call->operands[0].data,
                call->results[0].element_count * sizeof(float));
  }
  return variant == 3 ? "variant 3 is out of order" : nullptr;
}

constexpr KilnKernelAlias kAlias = {0, 0};
constexpr int64_t kVariants[] = {0, 1, 2, 3, 4};
constexpr KilnKernelTunable kTunable = {"variant", kVariants, std::size(kVariants)};

constexpr KilnKernel ReverseOn(const char* platform) {
  return {.size = sizeof(KilnKernel),
          .name = "reverse",
          .platform = platform,
          .check = CheckFloats,
          .scratch_size = [](const KilnKernelCall* call) -> int64_t {
            return call->operands[0].element_count * 4;
          },
          .run = Reverse,
          .aliases = &kAlias,
          .alias_count = 1,
          .can_be_captured = 1};
}

constexpr KilnKernel kKernels[] = {
    ReverseOn("host"),
    ReverseOn("emulator"),
    {.size = sizeof(KilnKernel),
     .name = "copy",
     .platform = "host",
     .check = CheckFloats,
     .run = Copy,
     .tunables = &kTunable,
     .tunable_count = 1},
};

}  // namespace

const KilnKernel* KilnKernelAt(int64_t index) {
  return index < std::ssize(kKernels) ? &kKernels[index] : nullptr;
}
