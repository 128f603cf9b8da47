// Times the precompiled FFT, sort and top-k, on one thread and on all, beside a copy of the same bytes.
//
//   build_tools/bazel run //benchmarks:fft_and_sort [-- PART_OF_A_NAME]
#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/runtime/fft/fft_plan.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"
#include "xla/runtime/sort/sort_rows.h"
#include "xla/runtime/sort/top_k.h"

namespace kiln {
namespace {

using enum ElementType;

// The best of as many runs as fit in a short while.
double Microseconds(absl::FunctionRef<void()> work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(30);
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 6 || Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    work();
    best = std::min(best, std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  return best;
}

template <typename T>
void FillNormal(T* data, int64_t count) {
  std::mt19937 generator;
  std::normal_distribution<T> normal;
  constexpr int64_t kPeriod = 1 << 20;
  for (int64_t i = 0; i < count; ++i) data[i] = i < kPeriod ? normal(generator) : data[i - kPeriod];
}

void TimeFft(std::string_view filter, const FftProblem& problem) {
  const std::string name = absl::StrFormat("%s %v {%s}", problem.inverse ? "ifft" : "fft", problem.signal,
                                           absl::StrJoin(problem.axes, ","));
  if (!absl::StrContains(name, filter)) return;
  const int64_t bytes = problem.Spectrum().byte_size();
  const Scratch in(bytes), out(bytes);
  if (ComponentType(problem.signal.type) == kF32) {
    FillNormal(in.data<float>(), bytes / sizeof(float));
  } else {
    FillNormal(in.data<double>(), bytes / sizeof(double));
  }
  const double planning = Microseconds([&] { CHECK_OK(FftPlan::For(problem)); });
  const auto plan = *FftPlan::For(problem);
  const double serial = Microseconds([&] { CHECK_OK(plan->Run(in.data(), out.data(), /*threaded=*/false)); });
  const double threaded = Microseconds([&] { CHECK_OK(plan->Run(in.data(), out.data())); });
  const double copy = Microseconds([&] {
    ForEachRange(bytes, 1, /*threaded=*/true, [&](int64_t begin, int64_t end) {
      std::memcpy(out.data<char>() + begin, in.data<char>() + begin, end - begin);
    });
  });
  absl::PrintF("%-34s %10.1f us   one thread %10.1f   copy %9.1f   plan %7.1f\n", name, threaded, serial,
               copy, planning);
}

// Normal floats, ordered alone, with a second operand as argsort has, and for the top k.
void TimeSort(std::string_view filter, int64_t rows, int64_t length, int64_t k) {
  const std::string name = absl::StrFormat("sort f32[%d,%d]", rows, length);
  if (!absl::StrContains(name, filter)) return;
  const int64_t count = rows * length;
  const Scratch values(4 * count), keys(4 * count), out(8 * count), positions(4 * count);
  FillNormal(values.data<float>(), count);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t bits = values.data<int32_t>()[i];
    keys.data<int32_t>()[i] = bits ^ (bits >> 31 | std::numeric_limits<int32_t>::min());
    positions.data<int32_t>()[i] = i % length;
  }
  const auto time_with = [&](const Scratch& payload) {
    const sort::Operand operands[] = {{keys.data(), out.data(), 4},
                                      {payload.data(), out.data<float>() + count, 4}};
    return Microseconds([&] { CHECK(sort::SortRows(operands, rows, length)); });
  };
  const double top_k = Microseconds([&] {
    CHECK(sort::SelectTopK({/*is_unsigned=*/false, /*is_float=*/true, sizeof(float), rows, length, k},
                           values.data(), out.data(), out.data<int32_t>() + count));
  });
  absl::PrintF("%-34s %10.1f us   argsort %13.1f   top %-4d %8.1f\n", name, time_with(values),
               time_with(positions), k, top_k);
}

void TimeAll(std::string_view filter) {
  const FftProblem problems[] = {
      {{kC64, {200, 200, 200}}, {0, 1, 2}},
      {{kC64, {256, 256, 256}}, {0, 1, 2}},
      {{kF32, {128, 128, 128}}, {0, 1, 2}, true},
      {{kF32, {256, 256}}, {0, 1}},
      {{kF32, {256, 256}}, {0, 1}, true},
      {{kC128, {512, 512}}, {0, 1}},
      {{kC64, {2048, 2048}}, {0, 1}},
      {{kC64, {4096, 8, 8}}, {1, 2}},
      {{kF32, {8000, 400}}, {1}},
      {{kF32, {2, 8192, 128}}, {1}},
      {{kF32, {2, 8192, 128}}, {1}, true},
      {{kF32, {256, 8192}}, {1}},
      {{kC64, {256, 256}}, {1}},
      {{kC64, {64, 1024}}, {1}},
      {{kC64, {64, 2048}}, {1}},
      {{kC64, {64, 4096}}, {1}},
      {{kC64, {64, 839}}, {1}},
      {{kC64, {839}}, {0}},
      {{kC64, {1024}}, {0}},
      {{kC64, {65536}}, {0}},
      {{kC64, {100003}}, {0}},
      {{kC64, {1 << 20}}, {0}},
      {{kF64, {1000000}}, {0}},
  };
  for (const FftProblem& problem : problems) TimeFft(filter, problem);
  TimeSort(filter, 4096, 8, 2);
  TimeSort(filter, 1024, 64, 8);
  TimeSort(filter, 1024, 128, 8);
  TimeSort(filter, 64, 2000, 10);
  TimeSort(filter, 1, 8192, 40);
  TimeSort(filter, 1, 50257, 50);
  TimeSort(filter, 1, 1000000, 100);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) { kiln::TimeAll(argc > 1 ? argv[1] : ""); }
