#include "xla/stream_executor/libraries/convolution.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "xla/base/literal.h"
#include "xla/base/status.h"

namespace kiln::libraries {
namespace {

using enum ElementType;
using Kind = ConvolutionProblem::Kind;

constexpr int kMostCandidates = 16;

// The two operands and the result of a call, out of its input, filter and output.
template <typename T>
std::array<T, 3> InCallOrder(Kind kind, const T& input, const T& filter, const T& output) {
  if (kind == Kind::kForward) return {input, filter, output};
  if (kind == Kind::kBackwardData) return {filter, output, input};
  return {input, output, filter};
}

Shape ShapeAt(const ConvolutionProblem& problem, int position) {
  return {problem.type,
          Pick(InCallOrder(problem.kind, problem.input, problem.filter, problem.Output())[position],
               problem.MemoryOrder())};
}

std::vector<int> Narrowed(DimensionSpan values) { return {values.begin(), values.end()}; }

DnnType TypeCode(ElementType type) {
  return type == kF16 ? kDnnF16 : type == kBF16 ? kDnnBF16 : type == kF32 ? kDnnF32 : kDnnF64;
}

DnnMath MathOf(const ConvolutionProblem& problem) {
  if (IsNarrowFloat(problem.type)) return kTensorCoreMath;
  return problem.type == kF32 && !problem.allows_tf32 ? kFmaMath : kDefaultMath;
}

struct Direction {
  std::string_view name;
  decltype(DnnApi::GetConvolutionForwardAlgorithm_v7) FindAlgorithms;
  decltype(DnnApi::GetConvolutionForwardWorkspaceSize) GetWorkspaceSize;
  decltype(DnnApi::ConvolutionForward) Convolve;
};

Direction DirectionOf(const DnnApi& api, Kind kind) {
#define KILN_DIRECTION(Name)                                                                   \
  Direction {                                                                                  \
    api.name, api.GetConvolution##Name##Algorithm_v7, api.GetConvolution##Name##WorkspaceSize, \
        api.Convolution##Name                                                                  \
  }
  return kind == Kind::kForward        ? KILN_DIRECTION(Forward)
         : kind == Kind::kBackwardData ? KILN_DIRECTION(BackwardData)
                                       : KILN_DIRECTION(BackwardFilter);
#undef KILN_DIRECTION
}

class ConvolutionPlan final : public Plan {
 public:
  ConvolutionPlan(Library<DnnApi>& library, const ConvolutionProblem& problem)
      : library_(library),
        api_(library.api),
        direction_(DirectionOf(library.api, problem.kind)),
        one_(Literal::Scalar(problem.type == kF64 ? kF64 : kF32, 1)),
        zero_(one_.shape()) {}

  absl::Status Describe(const ConvolutionProblem& problem) {
    KILN_ASSIGN_OR_RETURN(void* const input, AddTensor(problem, problem.input));
    KILN_ASSIGN_OR_RETURN(void* const output, AddTensor(problem, problem.Output()));
    void* filter = nullptr;
    KILN_LIBRARY_CALL(api_, CreateFilterDescriptor, &filter);
    descriptors_.emplace_back(filter, api_.DestroyFilterDescriptor);
    KILN_LIBRARY_CALL(api_, SetFilterNdDescriptor, filter, TypeCode(problem.type),
                      problem.channels_last ? kChannelsLast : kChannelsFirst, problem.filter.size(),
                      Narrowed(problem.filter).data());
    arrays_ = InCallOrder(problem.kind, input, filter, output);

    KILN_LIBRARY_CALL(api_, CreateConvolutionDescriptor, &convolution_);
    descriptors_.emplace_back(convolution_, api_.DestroyConvolutionDescriptor);
    KILN_LIBRARY_CALL(api_, SetConvolutionNdDescriptor, convolution_, problem.strides.size(),
                      Narrowed(problem.padding).data(), Narrowed(problem.strides).data(),
                      Narrowed(problem.dilations).data(), kCrossCorrelation, TypeCode(one_.shape().type));
    KILN_LIBRARY_CALL(api_, SetConvolutionGroupCount, convolution_, problem.groups());
    KILN_LIBRARY_CALL(api_, SetConvolutionMathType, convolution_, MathOf(problem));
    return absl::OkStatus();
  }

  // Every algorithm runs with the descriptor's own math type, whichever the heuristic names, so that none
  // loses precision. Its workspace is therefore asked for again.
  absl::Status FindAlgorithms(bool must_be_deterministic, int64_t workspace_limit) {
    const std::lock_guard lock(library_.mutex);
    std::array<DnnCandidate, kMostCandidates> candidates = {};
    int count = 0;
    KILN_LIBRARY_CALL(direction_, FindAlgorithms, library_.handles, arrays_[0], arrays_[1], convolution_,
                      arrays_[2], kMostCandidates, &count, candidates.data());
    for (const DnnCandidate& candidate : absl::MakeSpan(candidates.data(), count)) {
      size_t bytes = 0;
      if (algorithms_.size() == kMostAlgorithms || candidate.status != 0 ||
          (must_be_deterministic && !candidate.is_deterministic) ||
          std::ranges::count(algorithms_, candidate.algorithm) != 0 ||
          direction_.GetWorkspaceSize(library_.handles, arrays_[0], arrays_[1], convolution_, arrays_[2],
                                      candidate.algorithm, &bytes) != 0 ||
          bytes > static_cast<size_t>(workspace_limit)) {
        continue;
      }
      algorithms_.push_back(candidate.algorithm);
      workspace_bytes_ = std::max<int64_t>(workspace_bytes_, bytes);
    }
    if (algorithms_.empty()) return Unimplemented(api_.name, " has no algorithm for this convolution");
    return absl::OkStatus();
  }

  int algorithm_count() const override { return std::ssize(algorithms_); }
  int64_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status Enqueue(Stream& stream, int algorithm, void* const* buffers, void* workspace) override {
    const std::lock_guard lock(library_.mutex);
    KILN_LIBRARY_CALL(api_, SetStream, library_.handles, stream.native_handle());
    KILN_LIBRARY_CALL(direction_, Convolve, library_.handles, one_.bytes().data(), arrays_[0], buffers[0],
                      arrays_[1], buffers[1], convolution_, algorithms_[algorithm], workspace,
                      workspace_bytes_, zero_.bytes().data(), arrays_[2], buffers[2]);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<void*> AddTensor(const ConvolutionProblem& problem, const Dimensions& sizes) {
    const Dimensions order = problem.MemoryOrder();
    const Dimensions strides = Pick(RowMajorStrides(Pick(sizes, order)), InversePermutation(order));
    void* tensor = nullptr;
    KILN_LIBRARY_CALL(api_, CreateTensorDescriptor, &tensor);
    descriptors_.emplace_back(tensor, api_.DestroyTensorDescriptor);
    KILN_LIBRARY_CALL(api_, SetTensorNdDescriptor, tensor, TypeCode(problem.type), sizes.size(),
                      Narrowed(sizes).data(), Narrowed(strides).data());
    return tensor;
  }

  Library<DnnApi>& library_;
  const DnnApi& api_;
  const Direction direction_;
  const Literal one_, zero_;  // Of the type in which it computes.

  std::vector<Owned> descriptors_;
  std::array<void*, 3> arrays_ = {};  // Those of the operands and the result.
  void* convolution_ = nullptr;
  std::vector<int> algorithms_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

Dimensions ConvolutionProblem::Output() const {
  Dimensions output = {input[0], filter[0]};
  for (size_t i = 0; i < strides.size(); ++i) {
    const int64_t room = input[2 + i] + 2 * padding[i] - (filter[2 + i] - 1) * dilations[i] - 1;
    output.push_back(room < 0 ? 0 : room / strides[i] + 1);
  }
  return output;
}

Dimensions ConvolutionProblem::MemoryOrder() const {
  const int64_t spatial = std::ssize(strides);
  return channels_last ? Joined(Joined({0}, Sequence(spatial, 2)), {1}) : Sequence(spatial + 2);
}

std::vector<Shape> ConvolutionProblem::Operands() const { return {ShapeAt(*this, 0), ShapeAt(*this, 1)}; }
std::vector<Shape> ConvolutionProblem::Results() const { return {ShapeAt(*this, 2)}; }

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<DnnApi>& library, const ConvolutionProblem& problem,
                                               int64_t workspace_limit) {
  auto plan = std::make_unique<ConvolutionPlan>(library, problem);
  KILN_RETURN_IF_ERROR(plan->Describe(problem));
  KILN_RETURN_IF_ERROR(plan->FindAlgorithms(problem.is_deterministic, workspace_limit));
  return plan;
}

}  // namespace kiln::libraries
