#include "xla/runtime/onednn/onednn_thunk.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/strings/match.h"
#include "oneapi/dnnl/dnnl_threadpool_iface.hpp"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/onednn/library.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln {
namespace {

using onednn::ToStatus;
using Tensor = proto::OneDnnThunk::Tensor;

// Only after it has been loaded.
const onednn::Library& Api() { return *onednn::Library::Get(); }

struct Destroy {
  void operator()(dnnl_memory_desc_t layout) const { Api().memory_desc_destroy(layout); }
  void operator()(dnnl_memory_t memory) const { Api().memory_destroy(memory); }
  void operator()(dnnl_primitive_desc_t plan) const { Api().primitive_desc_destroy(plan); }
  void operator()(dnnl_primitive_t primitive) const { Api().primitive_destroy(primitive); }
  void operator()(dnnl_stream_t stream) const { Api().stream_destroy(stream); }
};
template <typename Object>
using Owned = std::unique_ptr<Object, Destroy>;

// Calls one of the functions that return a new object through their first parameter.
template <typename Object, typename... Parameters>
absl::StatusOr<Owned<Object>> Create(std::string_view action,
                                     dnnl_status_t (*create)(Object**, Parameters...),
                                     std::type_identity_t<Parameters>... arguments) {
  Object* object = nullptr;
  KILN_RETURN_IF_ERROR(ToStatus(create(&object, arguments...), action));
  return Owned<Object>(object);
}

// oneDNN divides its work, and so orders its sums, by the number of threads that it is told of. That number
// is part of the program, so the pool's real size cannot change a result.
class Threads final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Threads(int count) : count_(count) {}

  int get_num_threads() const override { return count_; }
  bool get_in_parallel() const override { return is_in_task_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    ParallelFor(count, [&](int64_t number) {
      const bool outer = std::exchange(is_in_task_, true);
      task(static_cast<int>(number), count);
      is_in_task_ = outer;
    });
  }

 private:
  static inline thread_local bool is_in_task_ = false;
  const int count_;
};

// If `any_order`, oneDNN is free to choose how the elements lie.
absl::StatusOr<Owned<dnnl_memory_desc>> LayoutOf(const Tensor& tensor, bool any_order = false) {
  KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(tensor.shape()));
  const dnnl_data_type_t type = shape.type == ElementType::kF32    ? dnnl_f32
                                : shape.type == ElementType::kBF16 ? dnnl_bf16
                                : shape.type == ElementType::kS8   ? dnnl_s8
                                : shape.type == ElementType::kS32  ? dnnl_s32
                                                                   : dnnl_data_type_undef;
  const int rank = static_cast<int>(shape.rank());
  if (rank != tensor.strides_size()) return InvalidArgument("A tensor needs a stride for each dimension");
  const int64_t* const sizes = shape.dimensions.data();
  constexpr std::string_view kAction = "describe an array";
  return any_order
             ? Create(kAction, Api().memory_desc_create_with_tag, rank, sizes, type, dnnl_format_tag_any)
             : Create(kAction, Api().memory_desc_create_with_strides, rank, sizes, type,
                      tensor.strides().data());
}

// Also tells oneDNN, on this thread, how many threads to plan for.
absl::StatusOr<Owned<dnnl_primitive_desc>> Plan(const proto::OneDnnThunk& problem) {
  KILN_RETURN_IF_ERROR(onednn::Library::Get().status());
  if (problem.tasks() < 1) return InvalidArgument("A call to oneDNN needs a task");
  Api().threadpool_interop_set_max_concurrency(problem.tasks());
  const bool is_product = problem.window().empty();
  KILN_ASSIGN_OR_RETURN(const auto source, LayoutOf(problem.source()));
  KILN_ASSIGN_OR_RETURN(const auto weights, LayoutOf(problem.weights(), /*any_order=*/!is_product));
  KILN_ASSIGN_OR_RETURN(const auto destination, LayoutOf(problem.destination()));
  if (is_product) {
    return Create("plan this product", Api().matmul_primitive_desc_create, Api().engine, source.get(),
                  weights.get(), /*bias=*/nullptr, destination.get(), Api().attributes);
  }
  dnnl_dims_t strides = {}, gaps = {}, low = {}, high = {};
  for (int i = 0; i < std::min(problem.window_size(), DNNL_MAX_NDIMS); ++i) {
    strides[i] = problem.window(i).stride();
    gaps[i] = problem.window(i).gap();
    low[i] = problem.window(i).padding_low();
    high[i] = problem.window(i).padding_high();
  }
  return Create("plan this convolution", Api().convolution_forward_primitive_desc_create, Api().engine,
                dnnl_forward_inference, dnnl_convolution_direct, source.get(), weights.get(),
                /*bias=*/nullptr, destination.get(), strides, gaps, low, high, Api().attributes);
}

// A plan with its machine code.
class Routine {
 public:
  struct Argument {
    int role;  // DNNL_ARG_...
    void* data;
  };

  static absl::StatusOr<Routine> Make(Owned<dnnl_primitive_desc> plan) {
    Routine routine;
    KILN_ASSIGN_OR_RETURN(routine.primitive_, Create("generate code", Api().primitive_create, plan.get()));
    routine.plan_ = std::move(plan);
    return routine;
  }

  const_dnnl_memory_desc_t Layout(int role) const {
    return Api().primitive_desc_query_md(plan_.get(), dnnl_query_exec_arg_md, role);
  }

  absl::StatusOr<DeviceMemory> Allocate(int role) const {
    return HostDevice().memory().Allocate(static_cast<int64_t>(Api().memory_desc_get_size(Layout(role))));
  }

  absl::Status Run(dnnl_stream_t stream, absl::InlinedVector<Argument, 4> arguments) const {
    KILN_ASSIGN_OR_RETURN(const DeviceMemory scratch, Allocate(DNNL_ARG_SCRATCHPAD));
    arguments.push_back({DNNL_ARG_SCRATCHPAD, scratch.get()});
    absl::InlinedVector<Owned<dnnl_memory>, 4> memories;
    absl::InlinedVector<dnnl_exec_arg_t, 4> bound;
    for (const auto& [role, data] : arguments) {
      KILN_ASSIGN_OR_RETURN(memories.emplace_back(),
                            Create("take an array", Api().memory_create, Layout(role), Api().engine, data));
      bound.push_back({role, memories.back().get()});
    }
    return ToStatus(
        Api().primitive_execute(primitive_.get(), stream, static_cast<int>(bound.size()), bound.data()),
        "run");
  }

 private:
  Owned<dnnl_primitive_desc> plan_;
  Owned<dnnl_primitive> primitive_;
};

class OneDnnThunk final : public Thunk {
 public:
  OneDnnThunk(int tasks, Routine main, std::optional<Routine> pack_weights)
      : tasks_(tasks), main_(std::move(main)), pack_weights_(std::move(pack_weights)) {}

  absl::Status Execute(void* const* buffers, RunState&) const override {
    Threads threads(tasks_);
    Api().threadpool_interop_set_max_concurrency(tasks_);
    KILN_ASSIGN_OR_RETURN(
        const auto stream,
        Create("use Kiln's threads", Api().threadpool_interop_stream_create, Api().engine, &threads));
    void* weights = buffers[1];
    DeviceMemory packed;
    if (pack_weights_) {
      KILN_ASSIGN_OR_RETURN(packed, main_.Allocate(DNNL_ARG_WEIGHTS));
      KILN_RETURN_IF_ERROR(
          pack_weights_->Run(stream.get(), {{DNNL_ARG_FROM, weights}, {DNNL_ARG_TO, packed.get()}}));
      weights = packed.get();
    }
    return main_.Run(stream.get(),
                     {{DNNL_ARG_SRC, buffers[0]}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, buffers[2]}});
  }

 private:
  const int tasks_;
  const Routine main_;
  const std::optional<Routine> pack_weights_;  // A product packs its own.
};

absl::Status CheckFits(const Tensor& tensor, const proto::Buffer& buffer) {
  KILN_ASSIGN_OR_RETURN(const auto layout, LayoutOf(tensor));
  if (Api().memory_desc_get_size(layout.get()) <= buffer.size()) return absl::OkStatus();
  return InvalidArgument("A tensor does not fit its buffer of ", buffer.size(), " bytes");
}

}  // namespace

absl::StatusOr<bool> OneDnnAccepts(const proto::OneDnnThunk& problem) {
  KILN_RETURN_IF_ERROR(onednn::Library::Get().status());
  if (problem.source().shape().element_type() == static_cast<int>(ElementType::kS8)) {
    // Without VNNI, oneDNN adds pairs of products in 16 bits, which saturate.
    constexpr int kVnni = dnnl_cpu_isa_avx512_core_vnni;
    if ((Api().get_effective_cpu_isa() & kVnni) != kVnni) return false;
  }
  const absl::StatusOr<Owned<dnnl_primitive_desc>> plan = Plan(problem);
  if (!plan.ok()) return false;
  const char* name = "";
  Api().primitive_desc_query(plan->get(), dnnl_query_impl_info_str, 0, &name);
  return !absl::StrContains(name, "ref");  // The reference routines are plain scalar loops.
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeOneDnnThunk(const proto::Thunk& thunk,
                                                       const proto::Program& program) {
  const proto::OneDnnThunk& problem = thunk.onednn();
  if (thunk.inputs_size() != 2 || thunk.outputs_size() != 1) {
    return InvalidArgument("A call to oneDNN needs two inputs and an output");
  }
  KILN_ASSIGN_OR_RETURN(auto plan, Plan(problem));
  KILN_RETURN_IF_ERROR(CheckFits(problem.source(), program.buffers(thunk.inputs(0))));
  KILN_RETURN_IF_ERROR(CheckFits(problem.weights(), program.buffers(thunk.inputs(1))));
  KILN_RETURN_IF_ERROR(CheckFits(problem.destination(), program.buffers(thunk.outputs(0))));
  KILN_ASSIGN_OR_RETURN(Routine main, Routine::Make(std::move(plan)));
  std::optional<Routine> pack_weights;
  if (!problem.window().empty()) {
    KILN_ASSIGN_OR_RETURN(const auto given, LayoutOf(problem.weights()));
    KILN_ASSIGN_OR_RETURN(
        plan, Create("pack these weights", Api().reorder_primitive_desc_create, given.get(), Api().engine,
                     main.Layout(DNNL_ARG_WEIGHTS), Api().engine, Api().attributes));
    KILN_ASSIGN_OR_RETURN(pack_weights, Routine::Make(std::move(plan)));
  }
  return std::make_unique<OneDnnThunk>(problem.tasks(), std::move(main), std::move(pack_weights));
}

}  // namespace kiln
