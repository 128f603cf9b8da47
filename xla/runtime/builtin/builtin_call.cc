#include "xla/runtime/builtin/builtin_call.h"

#include <utility>
#include <vector>

#include "xla/base/available_memory.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/builtin/describe_lapack.h"
#include "xla/runtime/custom/kernel_call.h"
#include "xla/runtime/matrix/winograd.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/thunk.h"

namespace kiln {
namespace {

class BuiltinThunk final : public Thunk {
 public:
  explicit BuiltinThunk(BuiltinCall call) : call_(std::move(call)) {}

  absl::Status Execute(void* const* buffers, RunState&) const override {
    // Eigen allocates on the pool's threads, where a failure could not be caught.
    const bool has_room = HasRoomFor(call_.caller_scratch + (ThreadCount() - 1) * call_.worker_scratch);
    if (has_room && call_.routine(call_.description.data(), buffers)) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("Out of memory for the working space of ", call_.symbol));
  }

 private:
  const BuiltinCall call_;
};

absl::StatusOr<BuiltinCall> DescribeWinograd(const KernelCall& call) {
  KILN_REQUIRE(call.operands.size() == 3 && call.results.size() == 1 && call.operands[0].rank() == 4 &&
                   call.results[0].rank() == 4,
               call.target, " needs images and two forms of the weights, and gives images");
  const Dimensions &in = call.operands[0].dimensions, &out = call.results[0].dimensions;
  winograd::Problem problem{in[0], in[1], in[2], in[3], out[1], out[2], out[3]};
  KILN_ASSIGN_OR_RETURN(problem.top, call.Integer("top"));
  KILN_ASSIGN_OR_RETURN(problem.left, call.Integer("left"));
  KILN_ASSIGN_OR_RETURN(problem.tile, call.Integer("tile"));
  constexpr ElementType kF32 = ElementType::kF32;
  const bool fits = problem.IsValid() && call.results[0] == Shape{kF32, {in[0], out[1], out[2], out[3]}} &&
                    call.operands == std::vector<Shape>{{kF32, in},
                                                        {kF32, {problem.points() * in[3] * out[3]}},
                                                        {kF32, {3, 3, in[3], out[3]}}};
  KILN_REQUIRE(fits, call.target, " cannot make ", call.results[0], " of ", call.operands[0],
               " with these weights");
  const int64_t scratch = winograd::MostScratch(problem);
  return BuiltinCall{winograd::kiln_winograd, winograd::kTarget, BytesOfStruct(problem), scratch, scratch};
}

}  // namespace

bool IsBuiltinTarget(std::string_view target) {
  return target == winograd::kTarget || lapack::HasRoutine(target);
}

absl::StatusOr<BuiltinCall> DescribeBuiltinCall(const proto::CustomCallThunk& message) {
  KernelCall call{message.target()};
  for (const proto::Shape& shape : message.operands()) {
    KILN_ASSIGN_OR_RETURN(call.operands.emplace_back(), FromProto(shape));
  }
  for (const proto::Shape& shape : message.results()) {
    KILN_ASSIGN_OR_RETURN(call.results.emplace_back(), FromProto(shape));
  }
  KILN_ASSIGN_OR_RETURN(call.attributes, FromProto(message.attributes()));
  return call.target == winograd::kTarget ? DescribeWinograd(call) : lapack::Describe(call);
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeBuiltinThunk(const proto::CustomCallThunk& call) {
  KILN_ASSIGN_OR_RETURN(BuiltinCall described, DescribeBuiltinCall(call));
  return std::make_unique<BuiltinThunk>(std::move(described));
}

}  // namespace kiln
