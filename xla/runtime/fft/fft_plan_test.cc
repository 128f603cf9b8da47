#include "xla/runtime/fft/fft_plan.h"

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "xla/base/literal.h"

namespace kiln {
namespace {

using enum ElementType;
using Exact = std::complex<long double>;

Literal Random(const Shape& shape) {
  std::mt19937_64 generator(shape.element_count());
  Literal literal(shape);
  const int64_t numbers = shape.byte_size() / ByteWidth(ComponentType(shape.type));
  for (int64_t i = 0; i < numbers; ++i) {
    const double value = static_cast<int64_t>(generator()) * 0x1p-63;
    if (ComponentType(shape.type) == kF32) {
      reinterpret_cast<float*>(literal.mutable_data())[i] = value;
    } else {
      reinterpret_cast<double*>(literal.mutable_data())[i] = value;
    }
  }
  return literal;
}

Exact Element(const Literal& literal, int64_t position) {
  return IsComplex(literal.shape().type) ? Exact(literal.GetComplex(position)) : literal.GetDouble(position);
}

Literal Transform(const FftProblem& problem, const Literal& input, bool threaded = true) {
  Literal output(problem.inverse ? problem.signal : problem.Spectrum());
  std::fill_n(output.mutable_data(), output.bytes().size(), std::byte{0xff});
  EXPECT_TRUE(FftPlan::For(problem).value()->Run(input.bytes().data(), output.mutable_data(), threaded).ok());
  return output;
}

// One element of the result, by the definition.
class Definition {
 public:
  Definition(const FftProblem& problem, const Literal& input)
      : problem_(problem), input_(input), strides_(RowMajorStrides(input.shape().dimensions)) {
    for (int64_t axis : problem.axes) {
      const int64_t length = problem.signal.dimensions[axis];
      const long double step = (problem.inverse ? 2 : -2) * std::numbers::pi_v<long double> / length;
      std::vector<Exact>& roots = roots_.emplace_back();
      for (int64_t k = 0; k < length; ++k) roots.push_back(std::polar(1.0L, step * k));
    }
  }

  Exact At(const Dimensions& index) const {
    int64_t origin = 0;
    for (int64_t axis : Complement(index.size(), problem_.axes)) origin += index[axis] * strides_[axis];
    const Exact sum = Sum(index, 0, origin);
    return problem_.inverse && !IsComplex(problem_.signal.type) ? sum.real() : sum;
  }

 private:
  Exact Sum(const Dimensions& index, size_t depth, int64_t position) const {
    if (depth == roots_.size()) return Element(input_, position);
    const int64_t axis = problem_.axes[depth], length = roots_[depth].size();
    const bool is_half = problem_.inverse && !IsComplex(problem_.signal.type) && depth + 1 == roots_.size();
    Exact sum = 0;
    for (int64_t j = 0; j < input_.shape().dimensions[axis]; ++j) {
      const Exact term =
          roots_[depth][j * index[axis] % length] * Sum(index, depth + 1, position + j * strides_[axis]);
      sum += is_half && j != 0 && 2 * j != length ? term + term : term;
    }
    return problem_.inverse ? sum / Exact(length) : sum;
  }

  const FftProblem& problem_;
  const Literal& input_;
  Dimensions strides_;
  std::vector<std::vector<Exact>> roots_;
};

// Compares a sample of the result with the definition. All of it must be written, and must not depend on
// threads.
void ExpectAccurate(const FftProblem& problem) {
  SCOPED_TRACE(absl::StrCat(problem.inverse ? "inverse of " : "forward of ", problem.signal, " along ",
                            absl::StrJoin(problem.axes, ",")));
  const Literal input = Random(problem.inverse ? problem.Spectrum() : problem.signal);
  const Literal output = Transform(problem, input);
  EXPECT_TRUE(output == Transform(problem, input, /*threaded=*/false));

  const Dimensions &sizes = output.shape().dimensions, strides = RowMajorStrides(sizes);
  const int64_t count = Product(sizes), points = Product(Pick(problem.signal.dimensions, problem.axes));
  int64_t finite = 0;
  for (int64_t i = 0; i < count; ++i) {
    finite += std::isfinite(Element(output, i).real() + Element(output, i).imag());
  }
  EXPECT_EQ(finite, count);

  const Definition definition(problem, input);
  const int64_t samples = std::min(count, std::clamp<int64_t>(8192 / points, 6, 200));
  std::mt19937_64 generator(count);
  long double squared_error = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t position = samples == count || i == 0 ? i : i == 1 ? count - 1 : generator() % count;
    Dimensions index;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      index.push_back(position / strides[axis] % sizes[axis]);
    }
    squared_error += std::norm(Element(output, position) - definition.At(index));
  }
  const double typical = std::pow(points, problem.inverse ? -0.5 : 0.5);
  const double epsilon = ComponentType(problem.signal.type) == kF32 ? 0x1p-23 : 0x1p-52;
  EXPECT_LT(std::sqrt(squared_error / samples) / typical, 3 * epsilon);
}

void ExpectEveryKindAccurate(const Dimensions& dimensions, const Dimensions& axes) {
  for (ElementType type : {kF32, kF64, kC64, kC128}) {
    for (bool inverse : {false, true}) ExpectAccurate({{type, dimensions}, axes, inverse});
  }
}

TEST(FftPlanTest, EveryShortLength) {
  for (int64_t length = 1; length <= 170; ++length) ExpectEveryKindAccurate({2, length}, {1});
}

TEST(FftPlanTest, LengthsOfManyPasses) {
  for (int64_t length : {243, 256, 343, 400, 512, 625, 839, 1024, 1331, 1678, 2048, 2310, 13 * 13 * 4}) {
    ExpectEveryKindAccurate({9, length}, {1});
  }
}

TEST(FftPlanTest, LongLines) {
  for (int64_t length :
       {254, 256, 839, 1678, 2049, 4096, 53 * 53, 2 * 83 * 83, 19683, 40000, 65537, 1 << 17}) {
    ExpectEveryKindAccurate({length}, {0});
  }
  ExpectEveryKindAccurate({9, 4100}, {1});
  ExpectEveryKindAccurate({3, 16384}, {1});
}

TEST(FftPlanTest, LongLinesSideBySide) {
  ExpectEveryKindAccurate({1000, 3}, {0});
  ExpectEveryKindAccurate({4, 16500, 2}, {1});
  ExpectEveryKindAccurate({4096, 17}, {0});
}

TEST(FftPlanTest, RaggedBlocksOnEveryTarget) {
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int64_t lines : {1, 3, 8, 15, 16, 17, 33}) {
      for (int64_t length : {1, 7, 16, 34, 83}) {
        ExpectEveryKindAccurate({lines, length}, {1});
        ExpectEveryKindAccurate({3, length, lines}, {1});
      }
    }
    ExpectEveryKindAccurate({2 * 839}, {0});
    ExpectEveryKindAccurate({9, 2 * 9 * 5 * 7}, {1});
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(FftPlanTest, AnyAxesInAnyOrder) {
  for (const Dimensions& axes : std::vector<Dimensions>{
           {2, 3}, {3, 2}, {0, 1}, {0, 3}, {3, 0}, {1, 2, 3}, {3, 1, 2}, {0, 2, 1}, {0, 1, 2, 3}}) {
    ExpectEveryKindAccurate({4, 5, 6, 7}, axes);
    ExpectEveryKindAccurate({3, 1, 18, 2}, axes);
  }
}

TEST(FftPlanTest, SlabsOfEverySize) {
  ExpectEveryKindAccurate({1001, 4, 6}, {1, 2});
  ExpectEveryKindAccurate({20, 48, 50}, {0, 1, 2});
  ExpectEveryKindAccurate({10, 12, 14, 16}, {3, 1});
  ExpectEveryKindAccurate({2, 2, 40000}, {1, 2});
  ExpectEveryKindAccurate({256, 256}, {0, 1});
}

TEST(FftPlanTest, LinesDoNotDisturbEachOther) {
  for (int64_t length : {15, 16, 83, 4200}) {
    const FftProblem problem = {{kF32, {9, length}}, {1}};
    Literal input = Random(problem.signal);
    const Literal clean = Transform(problem, input);
    input.SetDouble(1, std::numeric_limits<double>::quiet_NaN());
    input.SetDouble(8 * length, 1e30);
    const Literal dirty = Transform(problem, input);
    const int64_t line_bytes = clean.shape().byte_size() / 9;
    EXPECT_EQ(dirty.bytes().subspan(line_bytes, 7 * line_bytes),
              clean.bytes().subspan(line_bytes, 7 * line_bytes));
    EXPECT_TRUE(std::isnan(dirty.GetComplex(0).real()));
  }
}

TEST(FftPlanTest, RealInverseIgnoresImaginaryPartsOfTheEnds) {
  for (int64_t length : {1, 2, 15, 16, 83, 1000, 1001}) {
    const FftProblem problem = {{kF32, {length}}, {0}, /*inverse=*/true};
    Literal input = Random(problem.Spectrum());
    const Literal clean = Transform(problem, input);
    for (int64_t k : {int64_t{0}, length % 2 == 0 ? length / 2 : 0}) {
      input.SetComplex(k, {input.GetComplex(k).real(), std::numeric_limits<double>::quiet_NaN()});
    }
    EXPECT_TRUE(Transform(problem, input) == clean) << length;
  }
}

TEST(FftPlanTest, EqualProblemsShareAPlan) {
  const auto plan = FftPlan::For({{kC64, {8}}, {0}}).value();
  EXPECT_EQ(plan, FftPlan::For({{kC64, {8}}, {0}}).value());
  EXPECT_NE(plan, FftPlan::For({{kC64, {8}}, {0}, /*inverse=*/true}).value());
}

TEST(FftPlanTest, EmptyArraysAreNotTouched) {
  EXPECT_TRUE(FftPlan::For({{kF32, {0, 8}}, {1}}).value()->Run(nullptr, nullptr).ok());
  EXPECT_TRUE(FftPlan::For({{kF32, {8, 0}}, {1}}).value()->Run(nullptr, nullptr).ok());
}

TEST(FftPlanTest, RejectsBadProblems) {
  using ::testing::HasSubstr;
  EXPECT_THAT(FftPlan::For({{kS32, {8}}, {0}}).status().message(), HasSubstr("not s32[8]"));
  EXPECT_THAT(FftPlan::For({{kC64, {8}}, {1}}).status().message(), HasSubstr("not {1}"));
  EXPECT_THAT(FftPlan::For({{kC64, {8, 8}}, {1, 1}}).status().message(), HasSubstr("not {1,1}"));
}

}  // namespace
}  // namespace kiln
