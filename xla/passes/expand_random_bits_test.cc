#include "xla/passes/expand_random_bits.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

using enum ElementType;

struct Case {
  RngAlgorithm algorithm;
  Shape shape;
  uint64_t next_counter;
  std::vector<uint64_t> bits;
};

// The expected values are those of XLA:CPU in jaxlib 0.10.2. The counter is about to wrap.
TEST(ExpandRandomBitsTest, BitsAndStateAreThoseOfXla) {
  using enum RngAlgorithm;
  constexpr uint64_t kKey = 0x0123456789abcdef, kLast = ~uint64_t{0};
  const Case cases[] = {
      {kThreeFry, {kU32, {}}, kLast, {2968789339}},
      {kThreeFry, {kU32, {3, 2}}, 1, {2968789339, 3784990900, 188576916, 2901984476, 2862930057, 1798685940}},
      {kThreeFry, {kU8, {1, 3}}, 0, {91, 180, 148}},
      {kThreeFry, {kU16, {3, 3}}, 4, {8539, 29844, 55433, 24756, 50396, 50420, 10503, 58865, 6616}},
      {kThreeFry, {kU64, {3}}, 1, {16256412134126395739u, 12463928418108273812u, 7725297290937948297u}},
      {kPhilox, {kU32, {3, 2}}, 0, {172511636, 1103493126, 3598856174, 948282324, 1105943027, 812877280}},
      {kPhilox, {kU16, {3, 3}}, 1, {20884, 63494, 12270, 41940, 23027, 34272, 13193, 63100, 53860}},
      {kPhilox,
       {kU64, {5}},
       1,
       {4739466887703318932u, 4072841572553732078u, 3491281334367377907u, 11701185795834196873u,
        15501342494259860068u}},
      {kDefault, {kF32, {}}, kLast, {172511636}},
  };
  Literal state({kU64, {2}});
  state.SetBits(0, kKey);
  state.SetBits(1, kLast - 1);
  for (const Case& test : cases) {
    SCOPED_TRACE(test.shape.ToString());
    Module module = ModuleOf([&](Builder& builder) {
      return builder
          .Add({Opcode::kRngBitGenerator,
                {state.shape(), test.shape},
                {builder.Constant(state)},
                test.algorithm})
          ->results();
    });
    const Literals results = ExpandAndEvaluate(ExpandRandomBits, module);
    EXPECT_EQ(results[0].GetBits(0), kKey);
    EXPECT_EQ(results[0].GetBits(1), test.next_counter);
    for (size_t i = 0; i < test.bits.size(); ++i) EXPECT_EQ(results[1].GetBits(i), test.bits[i]) << i;
  }
}

}  // namespace
}  // namespace kiln
