#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "gtest/gtest.h"
#include "xla/base/arithmetic.h"
#include "xla/kernel/node_graph.h"
#include "xla/kernel/text.h"

namespace kiln {
namespace {

int64_t Evaluate(const Index& index, DimensionSpan point, absl::flat_hash_map<const Node*, int64_t>& known) {
  int64_t sum = index.constant();
  for (const auto& [atom, coefficient] : index.terms()) {
    const bool is_variable = atom->kind == Node::Kind::kVariable;
    if (!is_variable && !known.contains(atom)) {
      const auto divide = atom->kind == Node::Kind::kQuotient ? FloorDivide : FloorModulo;
      known.emplace(atom, divide(Evaluate(atom->index, point, known), atom->number));
    }
    sum += coefficient * (is_variable ? point[atom->number] : known.at(atom));
  }
  return sum;
}

int64_t Evaluate(const Index& index, DimensionSpan point) {
  absl::flat_hash_map<const Node*, int64_t> known;
  return Evaluate(index, point, known);
}

// An index, and the same expression as plain arithmetic.
struct Expression {
  Index index;
  std::function<int64_t(DimensionSpan)> direct;
};

Expression RandomExpression(NodeGraph& graph, std::mt19937& random, DimensionSpan extents, int depth) {
  const auto pick = [&](const std::vector<int64_t>& choices) { return choices[random() % choices.size()]; };
  if (depth == 0) {
    const int variable = static_cast<int>(random() % extents.size());
    return {graph.Variable(variable, extents[variable]),
            [=](DimensionSpan point) { return point[variable]; }};
  }
  const Expression a = RandomExpression(graph, random, extents, depth - 1);
  const int64_t divisor = pick({1, 2, 3, 4, 6, 8, 12});
  switch (random() % 4) {
    case 0:
      return {graph.Quotient(a.index, divisor),
              [=](DimensionSpan p) { return FloorDivide(a.direct(p), divisor); }};
    case 1:
      return {graph.Remainder(a.index, divisor),
              [=](DimensionSpan p) { return FloorModulo(a.direct(p), divisor); }};
    default: {
      const Expression b = RandomExpression(graph, random, extents, depth - 1);
      const int64_t factor = pick({-4, -1, 1, 2, 3, 4, 6, 12}), offset = pick({-7, -1, 0, 0, 0, 2, 12});
      return {graph.Recombine(a.index * factor + b.index + offset),
              [=](DimensionSpan p) { return a.direct(p) * factor + b.direct(p) + offset; }};
    }
  }
}

TEST(DivisionTest, SimplifiedIndicesAgreeWithEnumeration) {
  std::mt19937 random(1);
  const Dimensions extents = {3, 4, 12};
  for (int trial = 0; trial < 1500; ++trial) {
    NodeGraph graph;
    const Expression expression = RandomExpression(graph, random, extents, 1 + trial % 4);
    const Range range = expression.index.range();
    for (int64_t i = 0; i < Product(extents); ++i) {
      const Dimensions point = {i / 48, i / 12 % 4, i % 12};
      const int64_t expected = expression.direct(point);
      ASSERT_EQ(Evaluate(expression.index, point), expected) << ToText(expression.index);
      ASSERT_TRUE(range.low <= expected && expected <= range.high) << ToText(expression.index);
    }
  }
}

TEST(DivisionTest, ChainsOfShufflesDoNotOverflow) {
  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>(3, 5), {6, 35}, {3'000'017, 5'000'011}}) {
    NodeGraph graph;
    Index position = graph.Variable(0, rows * columns);
    int64_t expected = 11;
    for (int link = 0; link < 200; ++link) {
      const Indices at = graph.Delinearize(position, {columns, rows});
      position = graph.Linearize({rows - 1 - at[1], at[0]}, {rows, columns});
      expected = (rows - 1 - expected % rows) * columns + expected / rows;
    }
    EXPECT_EQ(Evaluate(position, {11}), expected);
  }
}

TEST(DivisionTest, ReshapingThereAndBackLeavesNoDivision) {
  NodeGraph graph;
  const Index position = graph.Variable(0, 10) * 12 + graph.Variable(1, 12);
  for (const Dimensions& sizes : {Dimensions{120}, {8, 15}, {2, 3, 4, 5}, {5, 1, 24}, {3, 5, 8}}) {
    EXPECT_EQ(ToText(graph.Linearize(graph.Delinearize(position, sizes), sizes)), "12*i0 + i1");
  }
}

TEST(DivisionTest, CoordinatesComeBackOutOfAPosition) {
  NodeGraph graph;
  const Index position = graph.Variable(0, 6) * 20 + graph.Variable(1, 4) * 5 + graph.Variable(2, 5);
  const Indices coordinates = graph.Delinearize(position, {12, 10});
  EXPECT_EQ(ToText(coordinates[0]), "2*i0 + ((i1) / 2)");
  EXPECT_EQ(ToText(coordinates[1]), "i2 + 5*((i1) % 2)");
}

}  // namespace
}  // namespace kiln
