// From the steps of a program to the runtime's thunks and buffers.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/kernel/program.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

// The code of a kernel or function step. Steps that do the same to different arrays share one.
struct Function {
  std::string symbol;  // Made from the text, so that it is the same in every program.
  std::string text;    // The step's canonical text, which determines the code.
  const Step* step;
  std::vector<ArrayId> buffers;  // The step's arrays that are not private, as its thunk passes them.
  int number;                    // Its position among the program's functions.
};

// What differs between the thunks of one target and another's.
class ThunkDialect {
 public:
  virtual ~ThunkDialect() = default;
  virtual int64_t buffer_alignment() const = 0;
  virtual void DescribeCall(const Function& function, proto::Thunk& thunk) = 0;
  // Of a library step that is in fact generated code, which takes its reads and then its writes. Otherwise
  // empty.
  virtual std::string TextOfGeneratedCall(const Step&) const { return ""; }
  virtual absl::Status AmendLibraryCall(proto::Thunk&) { return absl::OkStatus(); }
};

// Fills in the buffers, thunks and totals of `description`, and returns the functions that the thunks call.
absl::StatusOr<std::vector<Function>> BuildThunks(const Program& program, const Options& options,
                                                  ThunkDialect& dialect, proto::Program& description);

// The arithmetic operations of one tile of a stage, or a very large number if they are more.
int64_t Flops(const Stage& stage);
// Of a loop. Zero unless its condition need not run.
int64_t KnownTrips(const Instruction& loop);

}  // namespace kiln
