// Any bytes are a verified module or an error.
#include <cstddef>
#include <cstdint>
#include <random>
#include <string_view>

#include "xla/translate/import.h"
#include "xla/translate/requested_layouts.h"

// Only libFuzzer defines it, and only libFuzzer calls the mutator.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytecode(reinterpret_cast<const char*>(data), size);
  if (kiln::ImportStableHlo(bytecode).ok()) kiln::ReadRequestedLayouts(bytecode).IgnoreError();
  return 0;
}

// Most bytes are small counts and positions, whose lowest bit is set. Changing only those keeps the sections
// whole, so that the change reaches the translation.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  uint8_t& byte = data[random() % size];
  byte = random() % 2 == 0 ? byte + 2 * (random() % 9) - 8 : 2 * (random() % 64) + 1;
  return size;
}
