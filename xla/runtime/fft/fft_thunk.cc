#include "xla/runtime/fft/fft_thunk.h"

#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/fft/fft_plan.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

class FftThunk final : public Thunk {
 public:
  FftThunk(std::shared_ptr<const FftPlan> plan, bool threaded)
      : plan_(std::move(plan)), threaded_(threaded) {}

  absl::Status Execute(void* const* buffers, RunState&) const override {
    return plan_->Run(buffers[0], buffers[1], threaded_);
  }

 private:
  std::shared_ptr<const FftPlan> plan_;
  bool threaded_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Thunk>> MakeFftThunk(const proto::FftThunk& fft) {
  KILN_ASSIGN_OR_RETURN(const Shape signal, FromProto(fft.signal()));
  KILN_ASSIGN_OR_RETURN(
      std::shared_ptr<const FftPlan> plan,
      FftPlan::For({signal, Dimensions(fft.axes().begin(), fft.axes().end()), fft.inverse()}));
  return std::make_unique<FftThunk>(std::move(plan), !fft.single_threaded());
}

}  // namespace kiln
