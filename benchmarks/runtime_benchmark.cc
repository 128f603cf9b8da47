// Times the runtime's building blocks: products and transposes on one thread, and the cost of dispatch.
//
//   runtime_benchmark [FILTER [CPU_FEATURE]]
//
// runs the cases whose names contain FILTER, with routines no newer than CPU_FEATURE, such as avx2.
#include <time.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/executable.h"
#include "xla/runtime/matrix/routines.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln {
namespace {

struct ProductCase {
  int64_t batch, rows, columns, depth;
  std::string_view layout;    // Of the two operands: N is row-major and T is transposed.
  int64_t columns_in_a_call;  // The compiler cuts products into such tiles.

  std::string Name() const {
    return absl::StrFormat("product %s %d of %dx%dx%d by %d", layout, batch, rows, columns, depth,
                           columns_in_a_call);
  }

  ProductNest Nest() const {
    const bool lhs_transposed = layout[0] == 'T', rhs_transposed = layout[1] == 'T';
    return {.batch_count = 1,
            .row_count = 1,
            .depth_count = 1,
            .batch = {{batch, rows * depth, depth * columns, rows * columns}},
            .row = {{rows, lhs_transposed ? 1 : depth, 0, columns}},
            .depth = {{depth, lhs_transposed ? rows : 1, rhs_transposed ? 1 : columns, 0}},
            .column = {columns_in_a_call, 0, rhs_transposed ? depth : 1, 1}};
  }
};

constexpr ProductCase kProducts[] = {
    {1, 1024, 1024, 1024, "NN", 64}, {1, 1024, 1024, 1024, "NN", 256}, {1, 1024, 1024, 1024, "NT", 64},
    {1, 1024, 1024, 1024, "TN", 64}, {1, 1024, 1024, 1024, "TN", 256}, {1, 768, 256, 1000, "TN", 64},
    {1, 256, 256, 2048, "TN", 64},   {1, 1536, 512, 4096, "NN", 64},   {1, 1536, 512, 4096, "NN", 256},
    {1, 256, 1024, 256, "NN", 64},   {1, 128, 512, 512, "NT", 64},     {1, 24, 1024, 1024, "NN", 64},
    {1, 24, 1024, 1024, "NT", 64},   {1, 32, 256, 256, "NN", 64},      {1, 8, 2048, 1024, "NN", 64},
    {1, 4, 2048, 1024, "NN", 64},    {1, 4, 2048, 1024, "NN", 256},    {1, 4, 2048, 1024, "NT", 64},
    {32, 128, 32, 128, "NN", 32},    {32, 128, 128, 32, "NT", 128},    {32, 128, 32, 128, "TN", 32},
    {1, 1536, 64, 16, "NN", 64},     {1, 1000, 100, 333, "NN", 100},   {256, 64, 8, 8, "NN", 8},
    {2048, 8, 8, 8, "NN", 8},        {256, 8, 64, 8, "NN", 64},        {256, 3, 512, 3, "NN", 512},
    {1, 8, 16, 8, "NN", 16},         {1, 8, 2816, 1024, "NN", 64},     {1, 768, 768, 2000, "TN", 64},
    {1, 1536, 128, 2048, "NN", 64},
};

// A 3 x 3 filter over padded images, with channels innermost.
struct ConvolutionCase {
  int64_t images, side, channels, features;
  bool is_filter_gradient;

  std::string Name() const {
    return absl::StrFormat("%s %dx%dx%dx%d to %d", is_filter_gradient ? "filter gradient" : "convolution",
                           images, side, side, channels, features);
  }

  ProductNest Nest() const {
    const int64_t line = (side + 2) * channels;
    const std::vector<StridedLoop> taps = {{3, line, 3 * channels * features}, {3 * channels, 1, features}};
    const std::vector<StridedLoop> pixels = {{images, (side + 2) * line, side * side * features},
                                             {side, line, side * features},
                                             {side, channels, features}};
    ProductNest nest = {.column = {std::min<int64_t>(features, 64), 0, 1, 1}};
    for (const StridedLoop& loop : is_filter_gradient ? pixels : taps) nest.depth[nest.depth_count++] = loop;
    for (const StridedLoop& loop : is_filter_gradient ? taps : pixels) {
      nest.row[nest.row_count++] = {loop.extent, loop.lhs_stride, 0, loop.rhs_stride};
    }
    return nest;
  }
};

constexpr ConvolutionCase kConvolutions[] = {
    {1, 56, 128, 256, false}, {16, 32, 32, 32, false}, {16, 32, 3, 32, false}, {1, 112, 3, 16, false},
    {1, 56, 128, 256, true},  {16, 32, 32, 32, true},  {16, 32, 3, 32, true},
};

struct TypeCase {
  std::string_view name;
  ProductNest::Types types;
  int64_t element_size, sum_size;
};

constexpr TypeCase kTypes[] = {{"f32", ProductNest::kF32, 4, 4},
                               {"f64", ProductNest::kF64, 8, 8},
                               {"bf16", ProductNest::kBF16ToF32, 2, 4},
                               {"s8", ProductNest::kS8ToS32, 1, 4}};

double ThreadSeconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

// The best of several short trials, by this thread's own clock, which other work on the machine disturbs
// least.
double SecondsPerCall(absl::FunctionRef<void()> call) {
  const auto trial = [&](int64_t calls) {
    const double start = ThreadSeconds();
    for (int64_t i = 0; i < calls; ++i) call();
    return (ThreadSeconds() - start) / calls;
  };
  int64_t calls = 1;
  while (trial(calls) * calls < 2e-4) calls *= 2;
  double best = trial(calls);
  for (const double end = ThreadSeconds() + 0.03; ThreadSeconds() < end;) best = std::min(best, trial(calls));
  return best;
}

// Bytes that are ordinary numbers in every type.
DeviceMemory Operand(int64_t size) {
  DeviceMemory memory = HostDevice().memory().Allocate(size).value();
  for (int64_t i = 0; i < size; ++i) static_cast<char*>(memory.get())[i] = 0x3c + i * 7 % 5;
  return memory;
}

char* At(const DeviceMemory& memory, int64_t offset) { return static_cast<char*>(memory.get()) + offset; }

// Computes `columns` of them, by as many calls as that takes.
std::string TimeProduct(const Routines& routines, const TypeCase& type, ProductNest nest, int64_t columns) {
  nest.types = type.types;
  std::vector<StridedLoop> loops = {{columns, 0, nest.column.rhs_stride, 1}};
  loops.insert(loops.end(), nest.batch, nest.batch + nest.batch_count);
  loops.insert(loops.end(), nest.row, nest.row + nest.row_count);
  loops.insert(loops.end(), nest.depth, nest.depth + nest.depth_count);
  int64_t flops = 2, lhs_size = 1, rhs_size = 1, out_size = 1;
  for (const StridedLoop& loop : loops) {
    flops *= loop.extent;
    lhs_size += (loop.extent - 1) * loop.lhs_stride;
    rhs_size += (loop.extent - 1) * loop.rhs_stride;
    out_size += (loop.extent - 1) * loop.out_stride;
  }
  const DeviceMemory lhs = Operand(lhs_size * type.element_size), rhs = Operand(rhs_size * type.element_size),
                     out = Operand(out_size * type.sum_size);
  const double seconds = SecondsPerCall([&] {
    for (int64_t column = 0; column < columns; column += nest.column.extent) {
      routines.product(&nest, lhs.get(), At(rhs, column * nest.column.rhs_stride * type.element_size),
                       At(out, column * type.sum_size));
    }
  });
  return absl::StrFormat("%10.2f us %6.1f GFLOP/s", seconds * 1e6, 1e-9 * flops / seconds);
}

std::string TimeTranspose(const Routines& routines, int64_t element_size, int64_t side) {
  const int64_t size = side * side * element_size;
  const DeviceMemory in = Operand(size), out = Operand(size);
  const double seconds =
      SecondsPerCall([&] { routines.transpose(element_size, side, side, in.get(), side, out.get(), side); });
  return absl::StrFormat("%10.2f us %6.1f GB/s", seconds * 1e6, 1e-9 * size / seconds);
}

// Runs a program that copies a few bytes `count` times.
std::string TimeThunks(int count) {
  Artifact artifact;
  artifact.program.set_arena_size(128);
  for (const int64_t offset : {0, 64}) {
    proto::Buffer& buffer = *artifact.program.add_buffers();
    buffer.set_arena_offset(offset);
    buffer.set_size(4);
  }
  for (int i = 0; i < count; ++i) {
    proto::Thunk& thunk = *artifact.program.add_thunks();
    thunk.add_inputs(0);
    thunk.add_outputs(1);
    thunk.mutable_copy();
  }
  const std::unique_ptr<Executable> executable = Executable::Load(std::move(artifact)).value();
  const RunContext context;
  return absl::StrFormat("%10.3f us",
                         1e6 * SecondsPerCall([&] { CHECK_OK(executable->Run({}, {}, context)); }));
}

// What it costs to give every thread a few microseconds of work, beyond the time of that work.
std::string TimeParallelFor() {
  const auto work = [](int64_t) {
    for (int i = 0; i < 10'000; ++i) asm volatile("");
  };
  const double alone = SecondsPerCall([&] { ParallelFor(1, work); });
  const double together = SecondsPerCall([&] { ParallelFor(ThreadCount(), work); });
  return absl::StrFormat("%10.3f us beyond %.3f", (together - alone) * 1e6, alone * 1e6);
}

void RunAll(std::string_view filter, const Routines& routines) {
  const auto run = [&](const std::string& name, absl::FunctionRef<std::string()> time) {
    if (absl::StrContains(name, filter)) absl::PrintF("%-44s %s\n", name, time());
  };
  for (const TypeCase& type : kTypes) {
    for (const ProductCase& product : kProducts) {
      run(absl::StrCat(type.name, " ", product.Name()),
          [&] { return TimeProduct(routines, type, product.Nest(), product.columns); });
    }
    for (const ConvolutionCase& layer : kConvolutions) {
      run(absl::StrCat(type.name, " ", layer.Name()),
          [&] { return TimeProduct(routines, type, layer.Nest(), layer.features); });
    }
  }
  for (const int64_t element_size : {1, 2, 4, 8, 16}) {
    for (const int64_t side : {64, 1000, 1024}) {
      run(absl::StrFormat("transpose %dx%d of %d bytes", side, side, element_size),
          [&] { return TimeTranspose(routines, element_size, side); });
    }
  }
  for (const int count : {1, 100}) {
    run(absl::StrFormat("dispatch %d thunks", count), [&] { return TimeThunks(count); });
  }
  run("dispatch to every thread", TimeParallelFor);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  const std::vector<std::string> cpu_features(argv + std::min(argc, 2), argv + argc);
  kiln::RunAll(argc > 1 ? argv[1] : "", kiln::RoutinesWithin(cpu_features));
}
