#include "xla/runtime/cpu_features.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace kiln {

#ifdef __aarch64__

bool HostHasCpuFeature(std::string_view name) { return name == "neon"; }

#else

namespace {

// The words of CPUID's answers that hold features.
enum Word { kLeaf1Ecx, kLeaf1Edx, kLeaf7Ebx, kLeaf7Ecx, kLeaf7Sub1Eax, kExtendedEcx, kWordCount };

// The bits of XCR0 for the registers that the operating system must preserve.
constexpr uint32_t kYmm = 0x06, kZmm = 0xe6;

struct Feature {
  std::string_view name;
  Word word;
  uint32_t bit;
  uint32_t registers = 0;
};

constexpr Feature kFeatures[] = {
    {"sse2", kLeaf1Edx, bit_SSE2},
    {"sse3", kLeaf1Ecx, bit_SSE3},
    {"ssse3", kLeaf1Ecx, bit_SSSE3},
    {"sse4.1", kLeaf1Ecx, bit_SSE4_1},
    {"sse4.2", kLeaf1Ecx, bit_SSE4_2},
    {"popcnt", kLeaf1Ecx, bit_POPCNT},
    {"avx", kLeaf1Ecx, bit_AVX, kYmm},
    {"fma", kLeaf1Ecx, bit_FMA, kYmm},
    {"f16c", kLeaf1Ecx, bit_F16C, kYmm},
    {"avx2", kLeaf7Ebx, bit_AVX2, kYmm},
    {"bmi", kLeaf7Ebx, bit_BMI},
    {"bmi2", kLeaf7Ebx, bit_BMI2},
    {"lzcnt", kExtendedEcx, bit_LZCNT},
    {"avx512f", kLeaf7Ebx, bit_AVX512F, kZmm},
    {"avx512cd", kLeaf7Ebx, bit_AVX512CD, kZmm},
    {"avx512bw", kLeaf7Ebx, bit_AVX512BW, kZmm},
    {"avx512dq", kLeaf7Ebx, bit_AVX512DQ, kZmm},
    {"avx512vl", kLeaf7Ebx, bit_AVX512VL, kZmm},
    {"avx512vnni", kLeaf7Ecx, bit_AVX512VNNI, kZmm},
    {"avx512vbmi", kLeaf7Ecx, bit_AVX512VBMI, kZmm},
    {"avx512vbmi2", kLeaf7Ecx, bit_AVX512VBMI2, kZmm},
    {"avx512bitalg", kLeaf7Ecx, bit_AVX512BITALG, kZmm},
    {"avx512vpopcntdq", kLeaf7Ecx, bit_AVX512VPOPCNTDQ, kZmm},
    {"avx512bf16", kLeaf7Sub1Eax, bit_AVX512BF16, kZmm},
    {"gfni", kLeaf7Ecx, bit_GFNI},
};

struct Processor {
  std::array<uint32_t, kWordCount> words = {};
  uint32_t registers = 0;
};

Processor AskProcessor() {
  Processor processor;
  auto& words = processor.words;
  uint32_t unused;
  __get_cpuid(1, &unused, &unused, &words[kLeaf1Ecx], &words[kLeaf1Edx]);
  __get_cpuid_count(7, 0, &unused, &words[kLeaf7Ebx], &words[kLeaf7Ecx], &unused);
  __get_cpuid_count(7, 1, &words[kLeaf7Sub1Eax], &unused, &unused, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &words[kExtendedEcx], &unused);
  if (words[kLeaf1Ecx] & bit_OSXSAVE) {
    asm volatile("xgetbv" : "=a"(processor.registers), "=d"(unused) : "c"(0));
  }
  return processor;
}

}  // namespace

bool HostHasCpuFeature(std::string_view name) {
  static const Processor processor = AskProcessor();  // Slow in a virtual machine.
  const Feature* const feature = std::ranges::find(kFeatures, name, &Feature::name);
  return feature != std::end(kFeatures) && (processor.words[feature->word] & feature->bit) != 0 &&
         (processor.registers & feature->registers) == feature->registers;
}

#endif

int64_t Level1CacheSize() {
  const int64_t reported = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  return reported > 0 ? reported : 32 << 10;
}

int64_t Level2CacheSize() {
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? std::clamp<int64_t>(reported, 256 << 10, kLargestLevel2CacheSize) : 512 << 10;
}

}  // namespace kiln
