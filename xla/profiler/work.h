// What each of a program's thunks does, worked out from the kernel IR.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xla/kernel/program.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::profiler {

// Of one execution. These are the operations of the program as it is written, however they are then computed.
struct Work {
  double flops = 0;
  double f32_flops = 0;  // As many as would take as long: twice `flops` for f64.
  double bytes = 0;
  bool is_lower_bound = false;  // It holds a loop of unknown length, or a branch.

  void Add(const Work& other, double factor) {
    *this = {flops + factor * other.flops, f32_flops + factor * other.f32_flops, bytes + factor * other.bytes,
             is_lower_bound || other.is_lower_bound};
  }
};

struct Kernel {
  struct Part {
    std::string operation, line;  // "dot_general" and "model.py:12". Either may be empty.
    double share;                 // Of the kernel's time, by estimate.
    Work work;
  };

  const proto::Thunk* thunk;
  std::string name;
  Work work;
  int64_t footprint = 0;  // The bytes that it touches, each counted once.
  std::vector<Part> parts;
  std::vector<int> producers;  // The earlier kernels whose results it reads.
};

struct BufferUse {
  int64_t bytes;
  std::string description;
};

struct ProgramWork {
  std::vector<Kernel> kernels;  // In the program's order. A loop is its kernels, unless it is one function.
  int64_t parameter_bytes = 0, result_bytes = 0, constant_bytes = 0, temporary_bytes = 0;
  std::vector<BufferUse> buffers;  // The largest first.

  int64_t peak_bytes() const { return parameter_bytes + result_bytes + constant_bytes + temporary_bytes; }
};

ProgramWork CountWork(const Program& program, const proto::Program& description);

}  // namespace kiln::profiler
