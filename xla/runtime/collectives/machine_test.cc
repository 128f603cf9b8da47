#include "xla/runtime/collectives/machine.h"

#include <cstdlib>
#include <optional>

#include "gtest/gtest.h"

namespace kiln::collectives {
namespace {

TEST(ScopedVariableTest, HoldsUntilTheLastOfOverlappingScopesEnds) {
  constexpr const char* kName = "KILN_TEST_VARIABLE";
  setenv(kName, "the user's", /*overwrite=*/1);
  std::optional<ScopedVariable> first(std::in_place, kName, "lo"), second(std::in_place, kName, "lo");
  first.reset();
  EXPECT_STREQ(std::getenv(kName), "lo");
  second.reset();
  EXPECT_STREQ(std::getenv(kName), "the user's");
}

}  // namespace
}  // namespace kiln::collectives
