#include "xla/fusion/testing/lowered.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "xla/fusion/lowering.h"
#include "xla/hlo/text.h"
#include "xla/kernel/text.h"

namespace kiln {
namespace {

constexpr std::string_view kCombiners = R"(
  add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
  max { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }
)";

}  // namespace

Lowered::Lowered(std::string_view computations, std::string_view attributes)
    : module(ParseModule(absl::StrCat("HloModule test", attributes, kCombiners, computations)).value()),
      program(Lower(module).value()) {}

std::string Lowered::Text() const {
  std::vector<ArrayId> arrays;
  const std::string text = "\n" + ToCanonicalText(program, program.steps, arrays);
  size_t start = 0;
  for (size_t line = 0; line < arrays.size(); ++line) start = text.find('\n', start + 1);
  return text.substr(start);
}

}  // namespace kiln
