// Random programs get random shardings. Evaluated device by device, they must give what they give on one.
#include "gtest/gtest.h"
#include "xla/base/status.h"
#include "xla/hlo/verifier.h"
#include "xla/spmd/partition.h"
#include "xla/testing/devices.h"
#include "xla/testing/random_shardings.h"

namespace kiln {
namespace {

absl::StatusOr<std::vector<Literals>> PartitionAndEvaluate(Module& module, LiteralSpan arguments) {
  KILN_RETURN_IF_ERROR(Partition(module).status());
  KILN_RETURN_IF_ERROR(Verify(module));
  return EvaluateTogether(*module.entry, DivideArguments(module, arguments));
}

TEST(PartitionDifferentialTest, RandomShardingsChangeNoResult) {
  EXPECT_EQ(FindShardingFault(/*default_count=*/150, PartitionAndEvaluate).value_or(""), "");
}

}  // namespace
}  // namespace kiln
