#include "xla/spmd/partition.h"

#include <string>

#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/testing.h"
#include "xla/hlo/text/shardings.h"
#include "xla/hlo/verifier.h"
#include "xla/spmd/inspection.h"
#include "xla/testing/devices.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

// The mesh is 2x2. Its axes are x = 2@2 and y = 2@1, and both together 4@1.
Module Partitioned(std::string_view parameters, std::string_view results, std::string_view computations) {
  Module module = ParseOrDie(
      absl::StrCat("HloModule m, num_partitions=4, frontend_attributes={parameter_shardings=\"", parameters,
                   "\",result_shardings=\"", results, "\"}\n",
                   "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n", computations));
  EXPECT_EQ(Partition(module).status(), absl::OkStatus());
  EXPECT_EQ(Verify(module), absl::OkStatus());
  return module;
}

std::string Collectives(const Module& module) {
  std::vector<std::string> found;
  ForEachComputation(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      if (IsCollective(instruction->opcode)) {
        found.push_back(absl::StrCat(instruction->opcode, " ", instruction->shape()));
      }
    }
  });
  return absl::StrJoin(found, ", ");
}

std::string ResultSharding(const Module& module) {
  return text::ShardingForm::Print(module.result_shardings[0]);
}

std::string Reshard(std::string_view from, std::string_view to, std::string_view shape = "f32[64,64]") {
  return Collectives(Partitioned(from, to, absl::StrCat("main { x = ", shape, " parameter(0) }")));
}

TEST(ReshardTest, TakesTheCheapestCollective) {
  EXPECT_EQ(Reshard("{[][]}", "{[2@2][2@1]}"), "");
  EXPECT_EQ(Reshard("{[4@1][]}", "{[2@2][]}"), "all-gather f32[32,64]");
  EXPECT_EQ(Reshard("{[4@1][]}", "{[][4@1]}"), "all-to-all f32[4,16,16]");
  EXPECT_EQ(Reshard("{[2@2][2@1]}", "{[2@1][2@2]}"), "collective-permute f32[32,32]");
  EXPECT_EQ(Reshard("{[2@2][]}", "{[2@1,2@2][]}"), "collective-permute f32[16,64]");
  EXPECT_EQ(Reshard("{[2@2][]}", "{[][2@1]}"), "all-gather f32[64,32]");
  EXPECT_EQ(Reshard("{[4@1][]}", "{[4@1][] devices={3,2,1,0}}"), "collective-permute f32[16,64]");
  EXPECT_EQ(Reshard("{[4@1][]}", "{[][4@1]}", "f32[7,9]"), "all-to-all f32[4,2,3]");
}

TEST(ReshardTest, ReducesOnlyWhatMustBe) {
  EXPECT_EQ(Reshard("{[][] unreduced=[4@1]}", "{[4@1][]}"), "reduce-scatter f32[16,64]");
  EXPECT_EQ(Reshard("{[][] unreduced=[2@1]}", "{[2@2][]}"), "all-reduce f32[32,64]");
  EXPECT_EQ(Reshard("{[][] unreduced=[4@1]}", "{[][] unreduced=[2@2]}"), "all-reduce f32[64,64]");
  EXPECT_EQ(Reshard("{[2@2][]}", "{[][] unreduced=[4@1]}"), "");
}

constexpr std::string_view kProduct = R"(main {
    x = f32[512,64] parameter(0)  w = f32[64,128] parameter(1)
    y = f32[512,128] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} })";

TEST(PartitionTest, WritesTheProgramOfOneDevice) {
  EXPECT_EQ(ToText(Partitioned("{[2@2][2@1]},{[2@1][]}", "", kProduct)), Canonical(R"(
    HloModule m, num_partitions=4, frontend_attributes={parameter_shardings="{[2@2][2@1]},{[2@1][]}",
      result_shardings="{[2@2][]}", is_partitioned="true"}
    add_f32 { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main {
      x = f32[256,32] parameter(0)  w = f32[32,128] parameter(1)
      y = f32[256,128] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      z = all-reduce(y), replica_groups={{0,1},{2,3}}, to_apply=add_f32
    })"));
}

TEST(PartitionTest, DividesProducts) {
  EXPECT_EQ(Collectives(Partitioned("{[2@2][]},{[][2@1]}", "", kProduct)), "");
  EXPECT_EQ(Collectives(Partitioned("{[4@1][]},{[4@1][]}", "", kProduct)), "all-gather f32[64,128]");
  EXPECT_EQ(Collectives(Partitioned("{[][4@1]},{[4@1][]}", "{[][] unreduced=[4@1]}", R"(main {
    x = f32[8,64] parameter(0)  w = f32[64,8] parameter(1)
    y = f32[8,8] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    z = shard(y), axes={[][] unreduced=[4@1]}
    t = transpose(z), dimensions={1,0} })")),
            "");
  EXPECT_EQ(Collectives(Partitioned("{[4@1][]},{[4@1][]}", "{[4@1][]}", R"(main {
    x = f32[512,64] parameter(0)  g = f32[512,128] parameter(1)
    w = f32[64,128] dot(x, g), lhs_contracting_dims={0}, rhs_contracting_dims={0} })")),
            "reduce-scatter f32[16,128]");
}

TEST(PartitionTest, ExchangesHalos) {
  EXPECT_EQ(Collectives(Partitioned("{[][4@1][]},{[][][]}", "", R"(main {
    x = f32[8,4096,16] parameter(0)  k = f32[5,16,16] parameter(1)
    y = f32[8,4096,16] convolution(x, k), window={size=5 pad=2_2}, dim_labels=b0f_0io->b0f })")),
            "collective-permute f32[8,2,16], collective-permute f32[8,2,16]");
  EXPECT_EQ(Collectives(Partitioned("{[4@1]}", "",
                                    "main { x = f32[65536] parameter(0)  y = slice(x), slice={[1:65533]} }")),
            "collective-permute f32[2]");
}

TEST(PartitionTest, LooksUpRowsWhereTheyAre) {
  EXPECT_EQ(Collectives(Partitioned("{[4@1][]},{[]}", "", R"(main {
    table = f32[4096,64] parameter(0)  rows = s32[8] parameter(1)
    y = gather(table, rows), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,64} })")),
            "all-reduce f32[8,64]");
  EXPECT_EQ(Collectives(Partitioned("{[4@1][]},{[]},{[][]}", "", R"(main {
    table = f32[4096,64] parameter(0)  rows = s32[8] parameter(1)  updates = f32[8,64] parameter(2)
    y = scatter(table, rows, updates), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0},
        index_vector_dim=1, to_apply=sum })")),
            "");
}

TEST(PartitionTest, KeepsTheOrderOfWhatACombinerMayNotCommute) {
  constexpr std::string_view kFirstNonzero = R"(
    first { a = s32[] parameter(0)  b = s32[] parameter(1)  zero = s32[] constant(0)
            unset = compare(a, zero), direction=EQ  c = select(unset, b, a) }
    main { x = s32[256,256] parameter(0)  zero = s32[] constant(0)
           y = reduce(x, zero), dimensions={0,1}, to_apply=first })";
  Literal array(Shape{ElementType::kS32, {256, 256}});
  array.SetInteger(255, 7);
  array.SetInteger(256, 9);
  for (const std::string_view sharding : {"{[4@1][]}", "{[][4@1]}", "{[2@1][2@2]}"}) {
    const Module module = Partitioned(sharding, "", kFirstNonzero);
    EXPECT_EQ(EvaluateTogether(*module.entry, DivideArguments(module, {array}))->at(0)[0].GetInteger(0), 7)
        << sharding;
  }
}

TEST(PartitionTest, SumsIntegerTermsBeforeAProductWidensThem) {
  EXPECT_EQ(Collectives(Partitioned("{[] unreduced=[4@1]},{[]}", "{unreduced=[4@1]}", R"(main {
    x = s8[64] parameter(0)  y = s8[64] parameter(1)
    z = s32[] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0} })")),
            "all-reduce s8[64]");
}

TEST(PartitionTest, TransposesAroundATransform) {
  EXPECT_EQ(Collectives(Partitioned(
                "{[4@1][]}", "",
                "main { x = c64[256,256] parameter(0)  y = fft(x), fft_type=FFT, fft_length={256,256} }")),
            "all-to-all c64[4,64,64], all-to-all c64[4,64,64]");
}

TEST(PartitionTest, DividesLoopsAndBatchedCalls) {
  const Module module = Partitioned("{[4@1][][]}", "", R"(
    test { x = f32[8,3,3] parameter(0)  c = pred[] constant(false) }
    step { x = f32[8,3,3] parameter(0)  y = f32[8,3,3] custom-call(x), custom_call_target="f", batch_rank=1 }
    main { x = f32[8,3,3] parameter(0)  y = while(x), condition=test, body=step })");
  EXPECT_EQ(Collectives(module), "");
  EXPECT_THAT(ToText(module), HasSubstr("f32[2,3,3] custom-call"));
}

TEST(PartitionTest, OneDeviceMakesACallForAll) {
  const Module module = Partitioned(
      "{[4@1]}", "",
      R"(main { x = f32[8] parameter(0)  y = f32[8] custom-call(x), custom_call_target="f", only_device=2 })");
  EXPECT_EQ(Collectives(module), "all-gather f32[8], collective-broadcast f32[8]");
  EXPECT_THAT(ToText(module), HasSubstr("replica_groups={{2,0,1,3}}"));
}

TEST(PropagationTest, FollowsFactorsThroughReshapes) {
  const auto reshaped = [](std::string_view shape) {
    return ResultSharding(Partitioned(
        "{[4@1][]}", "", absl::StrCat("main { x = f32[8,6] parameter(0)  y = ", shape, " reshape(x) }")));
  };
  EXPECT_EQ(reshaped("f32[48]"), "{[4@1]}");
  EXPECT_EQ(reshaped("f32[2,4,6]"), "{[2@2][2@1][]}");
  EXPECT_EQ(reshaped("f32[6,8]"), "{[2@2][]}");
  EXPECT_EQ(reshaped("f32[3,16]"), "{[][]}");
}

TEST(PropagationTest, GoesBackwardsButNotThroughConstants) {
  const Module module = Partitioned("{[?]},{[?]}", "{[4@1]},{[?]}", R"(main {
    x = f32[8] parameter(0)  y = f32[8] parameter(1)  i = f32[8] iota(), iota_dimension=0
    a = add(x, i)  b = add(y, i)  t = tuple(a, b) })");
  EXPECT_EQ(module.entry->ParameterShapes(), (Shapes{{ElementType::kF32, {2}}, {ElementType::kF32, {8}}}));
}

TEST(PropagationTest, OnlyFreeAxesCrossIntoAManualComputation) {
  const Module module = Partitioned("{[2@2][2@1]}", "", R"(main {
    x = f32[8,8] parameter(0)
    in = shard(x), kind=enter_manual, axes={[?][?]}, manual={[2@2][]}, manual_axes=[2@2]
    all = all-reduce(in), replica_groups={{0,2},{1,3}}, to_apply=sum
    out = shard(all), kind=leave_manual, axes={[?][?]}, manual={[][]}, manual_axes=[2@2] })");
  EXPECT_EQ(Collectives(module), "all-reduce f32[4,4]");
  EXPECT_EQ(ResultSharding(module), "{[][2@1]}");
}

TEST(PropagationTest, ReadsXlasNotes) {
  EXPECT_EQ(ResultSharding(Partitioned("", "", R"(main {
    x = f32[8,8] parameter(0), sharding={devices=[1,2,2]<=[2,2]T(1,0) last_tile_dim_replicate}
    y = transpose(x), dimensions={1,0} })")),
            "{[2@1][]}");
}

TEST(InspectionTest, ReportsTheOperandAndDropsTheCall) {
  std::string heard;
  const ScopedShardingInspector inspector([&](std::string_view key, std::string_view op_sharding) {
    heard = absl::StrCat(key, op_sharding);
    return absl::OkStatus();
  });
  const Module module = Partitioned("{[4@1]}", "", R"(main {
    x = f32[8] parameter(0)  y = f32[8] custom-call(x), custom_call_target="InspectSharding", backend_config="key"  z = negate(x) })");
  EXPECT_EQ(heard, std::string("key\x08\x03\x18\x04\x20\x00\x20\x01\x20\x02\x20\x03", 15));
  EXPECT_THAT(ToText(module), testing::Not(HasSubstr("custom-call")));
}

}  // namespace
}  // namespace kiln
