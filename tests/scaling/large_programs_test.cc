// Long and wide programs are compiled and run on a stack that no recursion along them would fit in.
// benchmarks/scaling measures their time and memory.
#include <pthread.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "xla/base/limits.h"
#include "xla/client/compiler.h"
#include "xla/client/program.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/text.h"
#include "xla/passes/counted_loop.h"
#include "xla/spmd/partition.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

constexpr size_t kSmallStack = 1 << 20;
constexpr size_t kStackOfJax = 2 << 20;  // Of the thread on which it calls the compiler.

void RunOnStack(size_t bytes, absl::FunctionRef<void()> work) {
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  bytes *= 8;
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  const auto start = [](void* function) -> void* {
    (*static_cast<absl::FunctionRef<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

class LargeProgramsTest : public testing::TestWithParam<std::string> {
 protected:
  // The program is printed and read back, unless that would take long.
  void ExpectTheEvaluatorsResults(absl::FunctionRef<Values(Builder&)> build, bool as_text = true) {
    RunOnStack(kSmallStack, [&] {
      Module module = ModuleOf(build);
      Literals arguments;
      for (const Shape& shape : module.entry->ParameterShapes()) {
        arguments.push_back(SmallNumbers(shape, arguments.size()));
      }
      const Literals expected = *Evaluate(*module.entry, arguments);
      absl::StatusOr<Artifact> artifact = as_text ? client::Compile(ToText(module), {}, {GetParam()})
                                                  : CompileModule(module, {}, {GetParam()});
      ASSERT_EQ(artifact.status(), absl::OkStatus());
      const absl::StatusOr<Literals> results = client::Run(*std::move(artifact), arguments);
      ASSERT_EQ(results.status(), absl::OkStatus());
      EXPECT_TRUE(*results == expected);
    });
  }
};

INSTANTIATE_TEST_SUITE_P(, LargeProgramsTest, testing::Values("host", "emulator"));

TEST_P(LargeProgramsTest, ElementwiseChain) {
  ExpectTheEvaluatorsResults([](Builder& builder) -> Values {
    Value x = builder.Parameter({kS32, {16}});
    const Value y = builder.Parameter(x.shape());
    for (int i = 0; i < 15'000; ++i) x = builder.Binary(kXor, builder.Binary(kAdd, x, y), y);
    return {x};
  });
}

TEST_P(LargeProgramsTest, ChainOfIndices) {
  ExpectTheEvaluatorsResults([](Builder& builder) -> Values {
    Value x = builder.Parameter({kS32, {3, 5}}), position = builder.Parameter({kS32});
    const Value table = builder.Parameter({kS32, {4}});
    for (int i = 0; i < 2000; ++i) {
      x = builder.Reverse(builder.Reshape(builder.Transpose(x, {1, 0}), {3, 5}), {0});
      position = builder.Reshape(builder.DynamicSlice(table, {position}, {1}), {});
    }
    return {x, position};
  });
}

TEST_P(LargeProgramsTest, ChainOfUpdatesAndPieces) {
  ExpectTheEvaluatorsResults([](Builder& builder) -> Values {
    Value x = builder.Parameter({kS32, {16}});
    const Value position = builder.Parameter({kS32});
    for (int i = 0; i < 1000; ++i) {
      x = builder.Concatenate({builder.SliceAlong(x, 0, 3, 16), builder.SliceAlong(x, 0, 0, 3)}, 0);
      x = builder.DynamicUpdateSlice(x, builder.Unary(kNot, builder.DynamicSlice(x, {position}, {2})),
                                     {position});
    }
    return {x};
  });
}

TEST_P(LargeProgramsTest, ManyArgumentsAndResults) {
  ExpectTheEvaluatorsResults([](Builder& builder) {
    Values results;
    Value total = builder.Splat({kS32, {16}}, 0);
    for (int i = 0; i < 5000; ++i) {
      results.push_back(builder.Parameter(total.shape()));
      total = builder.Binary(kAdd, total, results.back());
    }
    for (Value& result : results) result = builder.Binary(kSubtract, total, result);
    return results;
  });
}

TEST_P(LargeProgramsTest, LoopWithManyCarries) {
  ExpectTheEvaluatorsResults([](Builder& builder) {
    Values carries;
    for (int i = 0; i < 2500; ++i) carries.push_back(builder.Parameter({kS32, {16}}));
    return CountedLoop(builder, 3, carries, [](Builder& body, Value, Values state) {
      for (Value& carry : state) carry = body.Binary(kMultiply, carry, carry);
      return state;
    });
  });
}

TEST_P(LargeProgramsTest, LargeConstantsThatDifferInOneElement) {
  const auto build = [](Builder& builder) -> Values {
    constexpr int64_t kSize = 1 << 18;
    Value total = builder.Splat({kS32, {64}}, 0);
    const Value start = builder.Binary(kAdd, builder.Parameter({kS32}), builder.Splat({kS32}, 1990));
    for (int i = 0; i < 40; ++i) {
      Literal table(Shape{kS32, {kSize}});
      table.SetInteger(2000 + i, i + 1);
      total = builder.Binary(kAdd, total, builder.DynamicSlice(builder.Constant(table), {start}, {64}));
    }
    return {total};
  };
  ExpectTheEvaluatorsResults(build, /*as_text=*/false);
}

// Walks do recurse over regions, as deep as the limit allows. `header` may divide the program.
std::string DeepestLoops(std::string_view header) {
  constexpr std::string_view kCarries = "x = s32[2] parameter(0)  trips = s32[] parameter(1)";
  std::string text = absl::Substitute(R"($0
    more { $1  zero = s32[] constant(0)  r = compare(trips, zero), direction=GT }
    level0 { $1  zero = s32[] constant(0)  r = tuple(x, zero) })",
                                      header, kCarries);
  for (int depth = 1; depth < kMaxRegionDepth; ++depth) {
    absl::SubstituteAndAppend(&text,
                              "level$0 { $1  y = not(x)  r = while(y, trips), condition=more, body=level$2 }",
                              depth, kCarries, depth - 1);
  }
  return text;
}

TEST(DeepProgramsTest, DeepestLoopsRun) {
  RunOnStack(kStackOfJax, [] {
    const absl::StatusOr<Literals> results =
        client::CompileAndRun(DeepestLoops(""), {ArrayOf({kS32, {2}}, {3, 4}), Literal::Scalar(kS32, 1)});
    ASSERT_EQ(results.status(), absl::OkStatus());
    EXPECT_TRUE(results->front() == ArrayOf({kS32, {2}}, {~3, ~4}));
  });
}

TEST(DeepProgramsTest, DeepestLoopsAreDivided) {
  RunOnStack(kStackOfJax, [] {
    Module module = *ParseModule(DeepestLoops(
        R"(HloModule m, num_partitions=2, frontend_attributes={parameter_shardings="{[2@1]},{}"})"));
    ASSERT_EQ(Partition(module).status(), absl::OkStatus());
    EXPECT_EQ(module.entry->results[0].shape(), (Shape{kS32, {1}}));
  });
}

// These would take terabytes if the compiler wrote them out.
TEST_P(LargeProgramsTest, HugeArraysOfConstantsAreNotFolded) {
  const absl::StatusOr<Artifact> artifact = client::Compile(R"(
    sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
    main {
      x = f32[64,1048576] parameter(0)  two = f32[] constant(2)  pair = f32[1,1,2] constant({{{1, 2}}})
      counts = f32[1048576,1048576] iota(), iota_dimension=1  twos = f32[1048576,1048576] broadcast(two), dimensions={}
      weights = multiply(counts, twos)  total = reduce(weights, two), dimensions={0,1}, to_apply=sum
      y = f32[64,1048576] dot(x, weights), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      padded = pad(pair, two), padding=0_0x0_0x0_0_1000000000000
      spread = f32[1,1,10000000000] convolution(pair, pair), window={size=2 lhs_dilate=10000000000},
          dim_labels=bf0_oi0->bf0
      all = tuple(total, y, padded, spread)
    })",
                                                            {}, {GetParam()});
  ASSERT_EQ(artifact.status(), absl::OkStatus());
  for (const Literal& constant : artifact->constants) EXPECT_LT(constant.shape().byte_size(), 1024);
}

}  // namespace
}  // namespace kiln
