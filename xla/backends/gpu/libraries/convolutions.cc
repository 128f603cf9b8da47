#include "xla/backends/gpu/libraries/convolutions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "xla/hlo/rewrite.h"

namespace kiln::gpu {
namespace {

using enum ElementType;
using libraries::ConvolutionProblem;
using Kind = ConvolutionProblem::Kind;

constexpr int kSpatial = 2;                    // The position of the first spatial dimension in a layout.
constexpr double kFewestMultiplies = 1 << 16;  // Below this a call costs more than generated code does.

// An array with its dimension numbers in the order of cuDNN's indices.
struct Operand {
  Value value;
  Dimensions layout;

  Dimensions sizes() const { return Pick(value.dimensions(), layout); }
};

Dimensions Swapped(Dimensions layout) {
  std::swap(layout[0], layout[1]);
  return layout;
}

// Pads or crops the spatial dimensions.
Value PadSpatial(Builder& builder, const Operand& array, const Dimensions& low, const Dimensions& high) {
  const Dimensions zeros(array.layout.size(), 0), places = InversePermutation(array.layout);
  return builder.Pad(array.value, builder.Splat({array.value.type()}, 0),
                     {Pick(Joined({0, 0}, low), places), Pick(Joined({0, 0}, high), places), zeros});
}

class Selector {
 public:
  Selector(Builder& builder, Catalog& catalog, const Instruction& convolution)
      : builder_(builder),
        catalog_(catalog),
        attributes_(convolution.get<Convolution>()),
        window_(attributes_.window.dimensions),
        result_(convolution.shape()),
        input_{convolution.operands[0], attributes_.input_layout},
        kernel_{convolution.operands[1], attributes_.kernel_layout},
        output_(Pick(result_.dimensions, attributes_.output_layout)) {
    const bool is_uniform = input_.value.type() == result_.type && kernel_.value.type() == result_.type;
    problem_.type =
        result_.type == kF64 || (is_uniform && BitWidth(result_.type) == 16) ? result_.type : kF32;
    problem_.allows_tf32 = problem_.type == kF32 && !attributes_.highest_precision;
    problem_.is_deterministic = catalog.options().gpu_deterministic_ops;
  }

  bool IsWorthALibrary() const {
    const double multiplies =
        1.0 * result_.element_count() * Product(DimensionSpan(kernel_.sizes()).subspan(1));
    return IsFloat(result_.type) && !IsComplex(input_.value.type()) && !IsComplex(kernel_.value.type()) &&
           !window_.empty() && multiplies >= kFewestMultiplies;
  }

  // With its batch and features exchanged, and its strides and dilations, a convolution is a filter's
  // gradient.
  Value Forward() {
    const bool is_gradient =
        attributes_.feature_groups == 1 &&
        (attributes_.batch_groups > 1 || Positions(kernel_.sizes()) > Positions(output_));
    Dimensions output_layout = attributes_.output_layout;
    if (is_gradient) {
      for (Dimensions* layout : {&input_.layout, &kernel_.layout, &output_layout}) *layout = Swapped(*layout);
    }
    problem_.kind = is_gradient ? Kind::kBackwardFilter : Kind::kForward;
    problem_.input = input_.sizes();
    problem_.filter = is_gradient ? Swapped(output_) : kernel_.sizes();

    // cuDNN pads both ends alike, and works out the size of the output.
    Dimensions low, high;
    for (size_t i = 0; i < window_.size(); ++i) {
      const WindowDimension& window = window_[i];
      const int64_t stride = is_gradient ? window.window_dilation : window.stride;
      const int64_t reach =
          (output_[kSpatial + i] - 1) * window.stride + (window.size - 1) * window.window_dilation + 1;
      int64_t& size = problem_.input[kSpatial + i];
      const int64_t needed = reach - window.padding_low - size, spare = window.padding_low - needed;
      const bool is_symmetric = window.padding_low >= 0 && spare >= 0 && spare < stride;
      low.push_back(is_symmetric ? 0 : window.padding_low);
      high.push_back(is_symmetric ? 0 : needed);
      size += low.back() + high.back();
      AddDimension(stride, is_gradient ? window.stride : window.window_dilation,
                   is_symmetric ? window.padding_low : 0);
    }
    const std::optional<KernelCall> call = Offer();
    if (!call) return {};
    input_.value = PadSpatial(builder_, input_, low, high);
    return builder_.Convert(
        Emit(*call, input_, kernel_, Pick(result_.dimensions, output_layout), output_layout), result_.type);
  }

  // Input i meets tap w at output i * dilation + padding_low - w * window_dilation. That is the gradient of a
  // strided convolution's data, with the window reversed.
  Value Transposed() {
    const int64_t groups = attributes_.feature_groups;
    const Dimensions kernel = kernel_.sizes();
    problem_.kind = Kind::kBackwardData;
    problem_.input = output_;
    problem_.filter =
        Joined({kernel[1] * groups, kernel[0] / groups}, DimensionSpan(kernel).subspan(kSpatial));
    Dimensions low, high, reversed;
    for (size_t i = 0; i < window_.size(); ++i) {
      const WindowDimension& window = window_[i];
      if (window.stride != 1) return {};
      const int64_t span = (window.size - 1) * window.window_dilation, padding = span - window.padding_low;
      const int64_t whole = (input_.sizes()[kSpatial + i] - 1) * window.base_dilation + span + 1;
      int64_t& size = problem_.input[kSpatial + i];
      const int64_t spare = size + 2 * padding - whole;
      const bool is_symmetric = padding >= 0 && spare >= 0 && spare < window.base_dilation;
      low.push_back(is_symmetric ? 0 : -padding);
      high.push_back(is_symmetric ? 0 : size - whole + padding);
      if (!is_symmetric) size = whole;
      AddDimension(window.base_dilation, window.window_dilation, is_symmetric ? padding : 0);
      if (!window.reversed) reversed.push_back(kernel_.layout[kSpatial + i]);
    }
    const Dimensions sizes = problem_.input, filter_sizes = problem_.filter;
    if (attributes_.batch_groups != 1 || Positions(kernel) == 1) return {};
    const std::optional<KernelCall> call = Offer();
    if (!call) return {};

    Operand filter{builder_.Reverse(kernel_.value, reversed), Swapped(kernel_.layout)};
    if (groups > 1) {
      const Value grouped = builder_.Reshape(builder_.Transpose(filter.value, kernel_.layout),
                                             {groups, kernel[0] / groups, kernel[1], Positions(kernel)});
      filter = {builder_.Reshape(builder_.Transpose(grouped, {0, 2, 1, 3}), filter_sizes),
                Sequence(kernel.size())};
    }
    const Operand whole{Emit(*call, filter, input_, sizes, attributes_.output_layout),
                        attributes_.output_layout};
    return builder_.Convert(PadSpatial(builder_, whole, low, high), result_.type);
  }

 private:
  static int64_t Positions(DimensionSpan sizes) { return Product(sizes.subspan(kSpatial)); }

  void AddDimension(int64_t stride, int64_t dilation, int64_t padding) {
    problem_.strides.push_back(stride);
    problem_.dilations.push_back(dilation);
    problem_.padding.push_back(padding);
  }

  std::optional<KernelCall> Offer() {
    if (problem_.groups() > 1 && problem_.filter[1] == 1) return std::nullopt;  // Depthwise.
    // The tensor cores want the channels last. Without them, a program that has them first can keep them so.
    const bool has_tensor_cores = IsNarrowFloat(problem_.type) || problem_.allows_tf32;
    problem_.channels_last =
        has_tensor_cores || (problem_.type == kF32 && input_.layout != Sequence(input_.layout.size()));
    order_ = problem_.MemoryOrder();
    ConvolutionProblem problem = problem_;
    if (window_.size() ==
        1) {  // cuDNN has no such convolution, but a first dimension of size one moves nothing.
      for (Dimensions* sizes : {&problem.input, &problem.filter}) sizes->insert(sizes->begin() + kSpatial, 1);
      for (Dimensions* steps : {&problem.strides, &problem.dilations}) steps->insert(steps->begin(), 1);
      problem.padding.insert(problem.padding.begin(), 0);
    }
    return catalog_.Offer(problem);
  }

  // The result has `sizes` along cuDNN's indices, which `layout` places.
  Value Emit(const KernelCall& call, const Operand& first, const Operand& second, const Dimensions& sizes,
             const Dimensions& layout) {
    const auto arranged = [&](const Operand& operand) {
      return builder_.Transpose(builder_.Convert(operand.value, problem_.type), Pick(operand.layout, order_));
    };
    const Value result = EmitCall(builder_, call, {arranged(first), arranged(second)})[0];
    return builder_.Transpose(builder_.Reshape(result, Pick(sizes, order_)),
                              InversePermutation(Pick(layout, order_)));
  }

  Builder& builder_;
  Catalog& catalog_;
  const Convolution& attributes_;
  const std::vector<WindowDimension>& window_;
  const Shape& result_;
  Operand input_, kernel_;
  const Dimensions output_;  // The result's batch, features and spatial sizes.
  ConvolutionProblem problem_;
  Dimensions order_;  // Of the indices in memory.
};

bool SelectAmong(Module& module, Catalog& catalog, bool transposed) {
  return Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kConvolution) return std::nullopt;
    const bool dilates_input =
        std::ranges::any_of(instruction.get<Convolution>().window.dimensions,
                            [](const WindowDimension& window) { return window.base_dilation > 1; });
    Selector selector(builder, catalog, instruction);
    if (dilates_input != transposed || !selector.IsWorthALibrary()) return std::nullopt;
    const Value result = transposed ? selector.Transposed() : selector.Forward();
    return result ? std::optional(Values{result}) : std::nullopt;
  });
}

}  // namespace

bool SelectTransposedConvolutions(Module& module, Catalog& catalog) {
  return SelectAmong(module, catalog, /*transposed=*/true);
}

bool SelectConvolutions(Module& module, Catalog& catalog) {
  return SelectAmong(module, catalog, /*transposed=*/false);
}

}  // namespace kiln::gpu
