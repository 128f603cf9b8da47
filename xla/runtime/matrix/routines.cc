#include "xla/runtime/matrix/routines.h"

#include <algorithm>
#include <string_view>

#include "xla/runtime/cpu_features.h"
#include "xla/runtime/matrix/product.h"
#include "xla/runtime/matrix/transpose.h"

namespace kiln {
namespace {

struct Level {
  Routines routines;
  // What it needs beyond the level before. A program that lacks `defining` is held below this level; the
  // C++ compiler was also free to use `incidental`, so the host must have those too.
  std::string_view defining;
  std::string_view incidental[5];
};

template <InstructionSet kSet>
constexpr Routines kRoutinesFor = {
    .product = [](const ProductNest* nest, const void* lhs, const void* rhs,
                  void* out) { Multiply(ProductKernelsFor(kSet, nest->types), *nest, lhs, rhs, out); },
    .transpose = [](auto... arguments) { TransposeFor(kSet)(arguments...); },
};

constexpr Level kLevels[] = {
    {kRoutinesFor<InstructionSet::kBaseline>},
    {kRoutinesFor<InstructionSet::kAvx2>, "avx2", {"fma", "f16c", "bmi", "bmi2"}},
    {kRoutinesFor<InstructionSet::kAvx512>, "avx512f", {"avx512cd", "avx512bw", "avx512dq", "avx512vl"}},
    {kRoutinesFor<InstructionSet::kAvx512Vnni>,
     "avx512vnni",
     {"avx512vbmi", "avx512vbmi2", "avx512bitalg", "avx512vpopcntdq", "gfni"}},
    {kRoutinesFor<InstructionSet::kAvx512Bf16>, "avx512bf16"},
};

bool HostSupports(const Level& level) {
  return HostHasCpuFeature(level.defining) &&
         std::ranges::all_of(level.incidental,
                             [](std::string_view name) { return name.empty() || HostHasCpuFeature(name); });
}

const Level& HostLevel() {
  static const Level* const highest = std::find_if_not(kLevels + 1, std::end(kLevels), HostSupports) - 1;
  return *highest;
}

}  // namespace

const Routines& RoutinesWithin(absl::Span<const std::string> cpu_features) {
  const Level* level = &HostLevel();
  if (cpu_features.empty()) return level->routines;
  while (level != kLevels && std::ranges::count(cpu_features, level->defining) == 0) --level;
  return level->routines;
}

void kiln_product(const ProductNest* nest, const void* lhs, const void* rhs, void* out) {
  HostLevel().routines.product(nest, lhs, rhs, out);
}

void kiln_transpose(int64_t element_size, int64_t rows, int64_t columns, const void* in, int64_t in_stride,
                    void* out, int64_t out_stride) {
  HostLevel().routines.transpose(element_size, rows, columns, in, in_stride, out, out_stride);
}

}  // namespace kiln
