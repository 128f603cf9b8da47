// The host's kernel on each instruction set, against the definition in doubles. tests/test_attention.py has
// the errors and the comparison with JAX's reference.
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/attention/problem.h"
#include "xla/runtime/thunk.h"

namespace kiln {
namespace {

using enum AttentionProblem::Operand;
using enum ElementType;

struct Case {
  ElementType query_type, cache_type;
  int64_t group, kv_heads, head_size, page_size;
  std::vector<std::pair<int64_t, int64_t>> sequences;  // Queries and keys.
  std::vector<std::pair<std::string, double>> numbers;
  std::vector<std::pair<std::string, int64_t>> integers;
};

class Example {
 public:
  explicit Example(const Case& c) {
    int64_t tokens = 0, pages = 0, widest = 0;
    for (const auto& [queries, keys] : c.sequences) {
      tokens += queries;
      pages += CeilDivide(keys, c.page_size);
      widest = std::max(widest, CeilDivide(keys, c.page_size));
    }
    const int64_t count = std::ssize(c.sequences);
    call_.operands = {{c.query_type, {tokens, c.group * c.kv_heads, c.head_size}},
                      {c.cache_type, {pages, c.page_size, 2 * c.kv_heads, c.head_size}},
                      {kS32, {count}},
                      {kS32, {count, widest}},
                      {kS32, {count + 1}},
                      {kS32, {1}}};
    call_.results = {call_.operands[0]};
    for (const auto& [name, value] : c.numbers) {
      call_.attributes.push_back({name, Literal::Scalar(kF64, value)});
    }
    SetInteger(call_.attributes, "num_kv_pages_per_block", std::clamp<int64_t>(100 / c.page_size, 1, widest));
    SetInteger(call_.attributes, "num_queries_per_block", 20);
    for (const auto& [name, value] : c.integers) SetInteger(call_.attributes, name, value);
    problem_ = *AttentionProblem::Of(call_);
    for (const Shape& shape : call_.operands) operands_.emplace_back(shape);

    std::vector<int64_t> order(pages);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    const int64_t token_size = 2 * c.kv_heads * c.head_size;
    Fill(kQueries, 0, call_.operands[0].element_count());
    for (int64_t i = 0; i < call_.operands[kPages].element_count(); ++i) operands_[kPages].SetDouble(i, NAN);
    for (int64_t s = 0, row = 0; s < count; ++s) {
      const auto [queries, keys] = c.sequences[s];
      operands_[kLengths].SetInteger(s, keys);
      operands_[kQueryStarts].SetInteger(s + 1, row += queries);
      for (int64_t page = 0; page * c.page_size < keys; ++page, order.pop_back()) {
        operands_[kPageTable].SetInteger(s * widest + page, order.back());
      }
      for (int64_t key = problem_.FirstKey(keys - queries); key < keys; ++key) {
        Fill(kPages, At(s, key, 0), token_size);
      }
    }
    operands_[kSequenceCount].SetInteger(0, count);
  }

  std::vector<double> Run() {
    Literal out(call_.results[0]);
    std::vector<void*> buffers;
    for (Literal& operand : operands_) buffers.push_back(operand.mutable_data());
    buffers.push_back(out.mutable_data());
    const RunContext context;
    RunState run{context};
    const auto thunk = FindCustomKernel(kAttentionTarget, "host")->make_thunk(call_, nullptr);
    EXPECT_EQ((*thunk)->Execute(buffers.data(), run), absl::OkStatus());
    return Doubles(out);
  }

  std::vector<double> Expected() const {
    const std::vector<double> q = Doubles(operands_[kQueries]), cache = Doubles(operands_[kPages]);
    std::vector<double> out(q.size());
    const int64_t size = problem_.head_size;
    for (int64_t s = 0, row = 0; s < problem_.sequences; ++s) {
      const int64_t keys = operands_[kLengths].GetInteger(s), end = operands_[kQueryStarts].GetInteger(s + 1);
      for (; row < end * problem_.query_heads; ++row) {
        const int64_t position = keys - end + row / problem_.query_heads;
        const int64_t head = row % problem_.query_heads / problem_.group_size();
        double total = 0, *const sums = &out[row * size];
        for (int64_t key = problem_.FirstKey(position); key < problem_.EndKey(position, keys); ++key) {
          const double *const k = &cache[At(s, key, head)], *const query = &q[row * size];
          double logit = std::inner_product(k, k + size, query, 0.0) * problem_.logit_scale;
          if (problem_.soft_cap != 0) logit = problem_.soft_cap * std::tanh(logit / problem_.soft_cap);
          if ((problem_.is_causal && key > position) ||
              (problem_.window != 0 && key <= position - problem_.window)) {
            logit += problem_.mask_value;
          }
          const double weight = std::exp(logit);
          total += weight;
          for (int64_t i = 0; i < size; ++i) sums[i] += weight * k[size + i];
        }
        for (int64_t i = 0; i < size; ++i) sums[i] *= problem_.output_scale / total;
      }
    }
    return out;
  }

 private:
  static std::vector<double> Doubles(const Literal& literal) {
    std::vector<double> values(literal.shape().element_count());
    for (size_t i = 0; i < values.size(); ++i) values[i] = literal.GetDouble(i);
    return values;
  }

  int64_t At(int64_t sequence, int64_t key, int64_t head) const {
    const int64_t page =
        operands_[kPageTable].GetInteger(sequence * problem_.pages_per_sequence + key / problem_.page_size);
    return ((page * problem_.page_size + key % problem_.page_size) * problem_.kv_heads + head) * 2 *
           problem_.head_size;
  }

  void Fill(int operand, int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) operands_[operand].SetDouble(i, normal_(random_));
  }

  KernelCall call_;
  AttentionProblem problem_;
  std::vector<Literal> operands_;
  std::minstd_rand random_;
  std::normal_distribution<double> normal_;
};

void ExpectAgreement(const Case& c) {
  Example example(c);
  const std::vector<double> expected = example.Expected();
  const int64_t supported = hwy::SupportedTargets();
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  // The newer a target, the lower its bit.
  for (const int64_t newest : {HWY_AVX3_SPR, HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    hwy::SetSupportedTargetsForTest(supported & ~(newest - 1));
    const std::vector<double> actual = example.Run();
    // Row by row, so that one bad row cannot hide among many good ones.
    const double tolerance = c.query_type == kF32 ? 1e-5 : c.query_type == kF16 ? 1e-3 : 1e-2;
    const int64_t size = c.group * c.kv_heads * c.head_size;
    for (size_t row = 0; row < expected.size(); row += size) {
      double error = 0, norm = 0;
      for (size_t i = row; i < row + size; ++i) {
        error += std::pow(actual[i] - expected[i], 2);
        norm += std::pow(expected[i], 2);
      }
      ASSERT_LE(std::sqrt(error / norm), tolerance) << hwy::TargetName(newest) << ", token " << row / size;
    }
  }
}

TEST(AttentionTest, MixesDecodeAndPrefill) {
  for (const ElementType type : {kF32, kBF16, kF16}) {
    ExpectAgreement(
        {type, type, 3, 2, 64, 16, {{1, 70}, {29, 29}, {2, 33}, {1, 1}, {9, 130}}, {{"sm_scale", 0.3}}});
  }
}

TEST(AttentionTest, TakesAnyHeadAndPageSize) {
  for (const ElementType type : {kF32, kBF16}) {
    for (const auto& [head_size, page_size] : {std::pair{3, 1}, {17, 7}, {96, 3}, {255, 40}, {256, 5}}) {
      ExpectAgreement({type, type, 5, 1, head_size, page_size, {{1, 37}, {5, 11}}, {{"sm_scale", -0.2}}});
    }
  }
}

TEST(AttentionTest, WidensTheCache) {
  for (const ElementType type : {kF8E4M3FN, kF8E5M2, kF8E4M3FNUZ, kF8E5M2FNUZ, kF8E3M4, kF16}) {
    for (const ElementType query_type : {kBF16, kF32}) {
      ExpectAgreement(
          {query_type, type, 2, 1, 80, 8, {{1, 35}, {9, 12}}, {{"k_scale", 0.25}, {"v_scale", 3}}});
    }
  }
}

TEST(AttentionTest, MasksAndCaps) {
  for (const ElementType type : {kF32, kBF16}) {
    const Case base{type, type, 4, 1, 16, 4, {{1, 150}, {3, 90}, {45, 190}}};
    const auto with = [&](decltype(base.numbers) numbers, decltype(base.integers) integers) {
      Case changed = base;
      changed.numbers = std::move(numbers);
      changed.integers = std::move(integers);
      ExpectAgreement(changed);
    };
    with({{"soft_cap", 3}}, {{"sliding_window", 71}});
    with({{"soft_cap", -1e4}}, {{"sliding_window", 1}});
    with({{"mask_value", -2}}, {{"sliding_window", 20}});
    with({}, {{"causal", 0}});
    with({}, {{"causal", 0}, {"sliding_window", 5}, {"num_queries_per_block", 1000}});
  }
}

TEST(AttentionTest, SplitsLongSequences) {
  for (const ElementType type : {kF32, kBF16}) {
    ExpectAgreement({type, type, 2, 1, 96, 32, {{1, 4200}, {9, 4100}, {3, 513}}, {{"sm_scale", 0.9}}});
  }
}

}  // namespace
}  // namespace kiln
