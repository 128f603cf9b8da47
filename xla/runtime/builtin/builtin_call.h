// The custom calls that Kiln's own precompiled routines serve, in loaded programs and in native output alike:
// convolutions by Winograd's method, and those calls of LAPACK for which nobody has registered a handler.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

class Thunk;

struct BuiltinCall {
  // `buffers` holds the operands, then the results. False if memory ran out.
  using Routine = bool (*)(const void* description, void* const* buffers);

  Routine routine;
  std::string_view symbol;  // The routine's.
  std::string description;  // The bytes of a struct without pointers.
  // Bounds on the working memory of the thread that calls it, and of each other.
  int64_t caller_scratch, worker_scratch;
};

template <typename Struct>
std::string BytesOfStruct(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool IsBuiltinTarget(std::string_view target);
// For such a target. Fails unless the call's shapes and attributes suit the routine.
absl::StatusOr<BuiltinCall> DescribeBuiltinCall(const proto::CustomCallThunk& call);
absl::StatusOr<std::unique_ptr<Thunk>> MakeBuiltinThunk(const proto::CustomCallThunk& call);

}  // namespace kiln
