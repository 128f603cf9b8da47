#include "xla/hlo/sharding.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/testing.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(ShardingTest, BecomesATileAssignmentAndComesBack) {
  const Sharding sharding{{{{{1, 2}}}, {{{4, 3}}}}};
  const TileAssignment assignment = TileAssignmentOf(sharding, 12);
  EXPECT_THAT(assignment.tiles, ElementsAre(2, 3));
  EXPECT_THAT(assignment.devices, ElementsAre(0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11));
  EXPECT_EQ(ShardingOf(assignment).value(), sharding);
  EXPECT_EQ(sharding.ShardShape({ElementType::kF32, {5, 6}}), (Shape{ElementType::kF32, {3, 2}}));
}

TEST(ShardingTest, KeepsAnOrderThatNoAxesGive) {
  const Sharding sharding = ShardingOf({.tiles = {4}, .devices = {3, 0, 1, 2}}).value();
  EXPECT_THAT(sharding.devices, ElementsAre(3, 0, 1, 2));
  EXPECT_THAT(TileAssignmentOf(sharding, 4).devices, ElementsAre(3, 0, 1, 2));
}

std::string Parsed(std::string_view lines) {
  const absl::StatusOr<Module> module = ParseModule(
      absl::StrCat("HloModule m, num_partitions=4  main { x = f32[4,6] parameter(0) ", lines, " }"));
  if (!module.ok()) return std::string(module.status().message());
  EXPECT_EQ(Canonical(ToText(*module)), ToText(*module));
  return ToText(*module);
}

TEST(CollectiveTextTest, ReadsEachFormOfGroups) {
  EXPECT_THAT(Parsed("y = all-gather(x), replica_groups=[2,2]<=[2,2]T(1,0), dimensions={1}, channel_id=1"),
              HasSubstr("f32[4,12] all-gather(parameter.0), replica_groups={{0,2},{1,3}}, dimensions={1}"));
  EXPECT_THAT(Parsed("y = all-to-all(x), replica_groups={}, dimensions={0}"),
              HasSubstr("replica_groups={{0,1,2,3}}"));
  EXPECT_THAT(Parsed("y = collective-permute(x), source_target_pairs={{0,1},{1,0}}"),
              HasSubstr("source_target_pairs={{0,1},{1,0}}"));
}

TEST(CollectiveTextTest, RejectsWhatCouldNotRun) {
  EXPECT_THAT(Parsed("y = all-gather(x), replica_groups={{0,1}}, dimensions={0}"),
              HasSubstr("must list all 4 devices"));
  EXPECT_THAT(Parsed("y = all-gather(x), replica_groups={{0,1},{2,4}}, dimensions={0}"),
              HasSubstr("no device 4"));
  EXPECT_THAT(Parsed("y = all-to-all(x), replica_groups={}, dimensions={1}"),
              HasSubstr("cannot divide dimension 1"));
  EXPECT_THAT(Parsed("y = collective-permute(x), source_target_pairs={{0,1},{2,1}}"),
              HasSubstr("lists device 1 twice"));
  EXPECT_THAT(Parsed("y = shard(x), axes={[2@1][4@1]}"), HasSubstr("uses an axis of the mesh twice"));
  EXPECT_THAT(Parsed("y = shard(x), axes={[3@1][]}"), HasSubstr("no axis of size 3"));
}

}  // namespace
}  // namespace kiln
