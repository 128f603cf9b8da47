// Parses its input as HLO text. What is accepted must print, and parse back as the same program.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/text.h"

namespace kiln {
namespace {

void Check(std::string_view text) {
  const absl::StatusOr<Module> module = ParseModule(text, "input");
  if (!module.ok()) {
    const std::string_view message = module.status().message();
    CHECK(message.starts_with("input:") && absl::ascii_isdigit(message[6])) << "no line: " << message;
    return;
  }
  if (module->device_count() > 4096) return;  // Lists of them all are slow to print, and show nothing new.
  const std::string printed = ToText(*module);
  const absl::StatusOr<Module> again = ParseModule(printed);
  CHECK_OK(again.status()) << printed;
  CHECK(Equivalent(*module->entry, *again->entry)) << printed;
  CHECK_EQ(ToText(*again), printed);
}

// Runs of letters and digits.
std::vector<std::string_view> WordsOf(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), absl::ascii_isalnum);
    end = std::find_if_not(start, text.end(), absl::ascii_isalnum);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

// Few changes of bytes get past the scanner, so this replaces a word by one of its kind, in one place or in
// all.
std::string WithAnotherWord(std::string_view text, std::minstd_rand& random) {
  static constexpr std::string_view kNumbers[] = {"0",
                                                  "1",
                                                  "2",
                                                  "3",
                                                  "7",
                                                  "-1",
                                                  "257",
                                                  "65536",
                                                  "4294967296",
                                                  "35184372088832",
                                                  "9223372036854775807",
                                                  "-9223372036854775808"};
  const std::vector<std::string_view> words = WordsOf(text);
  if (words.empty()) return std::string(text);
  const std::string_view word = words[random() % words.size()];
  std::string_view other = words[random() % words.size()];
  if (absl::ascii_isdigit(word.front())) other = kNumbers[random() % std::size(kNumbers)];
  if (ElementTypeNamed(word))
    other = Name(static_cast<ElementType>(random() % (static_cast<int>(ElementType::kToken) + 1)));
  if (OpcodeNamed(word)) other = Name(static_cast<Opcode>(random() % kOpcodeCount));
  const bool everywhere = random() % 2 == 0;
  std::string changed;
  const char* done = text.data();
  for (const std::string_view each : words) {
    if (everywhere ? each != word : each.data() != word.data()) continue;
    changed.append(done, each.data()).append(other);
    done = each.data() + each.size();
  }
  return changed.append(done, text.data() + text.size());
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kiln::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}

// Weak, since the test that replays the corpus has no libFuzzer.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string changed = kiln::WithAnotherWord({reinterpret_cast<const char*>(data), size}, random);
  return changed.copy(reinterpret_cast<char*>(data), capacity);
}
