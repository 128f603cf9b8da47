#include "xla/backends/cpu/onednn_selection.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "xla/base/status.h"
#include "xla/fusion/reductions.h"
#include "xla/hlo/rewrite.h"
#include "xla/runtime/onednn/onednn_thunk.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::cpu {
namespace {

using enum ElementType;
using Tensor = proto::OneDnnThunk::Tensor;

// A call, and how its row-major arrays relate to those of the instruction that it replaces.
struct Call {
  proto::OneDnnThunk problem;
  Dimensions operand_orders[2];  // The transposes that make its operands.
  Dimensions result_order;       // The transpose of the instruction's result that it computes.
};

Tensor MakeTensor(ElementType type, Dimensions sizes, DimensionSpan strides) {
  Tensor tensor;
  *tensor.mutable_shape() = ToProto(Shape{type, std::move(sizes)});
  tensor.mutable_strides()->Assign(strides.begin(), strides.end());
  return tensor;
}

// An operand as a batch of matrices. Sets `order` to the transpose that this takes, which is none if the
// matrices already lie by rows or by columns.
Tensor AsMatrices(const Shape& shape, DimensionSpan batch, DimensionSpan rows, DimensionSpan columns,
                  Dimensions& order) {
  const auto count = [&](DimensionSpan group) { return Product(Pick(shape.dimensions, group)); };
  const int64_t height = count(rows), width = count(columns);
  order = Joined(batch, Joined(columns, rows));
  const bool by_columns = std::ranges::is_sorted(order) && height > 1 && width > 1;
  if (!by_columns) order = Joined(batch, Joined(rows, columns));
  return MakeTensor(shape.type, {count(batch), height, width},
                    {height * width, by_columns ? 1 : width, by_columns ? height : 1});
}

Call DescribeProduct(const Instruction& dot, ElementType sum_type) {
  const auto& numbers = dot.get<DotDimensions>();
  const Shape &lhs = dot.operands[0].shape(), &rhs = dot.operands[1].shape();
  const Dimensions rows = Complement(lhs.rank(), Joined(numbers.lhs_batch, numbers.lhs_contracting));
  const Dimensions columns = Complement(rhs.rank(), Joined(numbers.rhs_batch, numbers.rhs_contracting));
  Call call{.result_order = Sequence(dot.shape().rank())};
  *call.problem.mutable_source() =
      AsMatrices(lhs, numbers.lhs_batch, rows, numbers.lhs_contracting, call.operand_orders[0]);
  *call.problem.mutable_weights() =
      AsMatrices(rhs, numbers.rhs_batch, numbers.rhs_contracting, columns, call.operand_orders[1]);
  const Dimensions sizes = {Product(Pick(lhs.dimensions, numbers.lhs_batch)),
                            Product(Pick(lhs.dimensions, rows)), Product(Pick(rhs.dimensions, columns))};
  *call.problem.mutable_destination() = MakeTensor(sum_type, sizes, RowMajorStrides(sizes));
  return call;
}

// oneDNN lists dimensions as a Convolution's layouts do, and is fast only if the features lie last.
Tensor WithFeaturesLast(const Shape& shape, DimensionSpan layout, Dimensions& order) {
  order.assign(layout.begin(), layout.end());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Dimensions strides = RowMajorStrides(Pick(shape.dimensions, order));
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return MakeTensor(shape.type, Pick(shape.dimensions, layout), strides);
}

std::optional<Call> DescribeConvolution(const Instruction& instruction, ElementType sum_type) {
  const auto& convolution = instruction.get<Convolution>();
  const size_t spatial_rank = convolution.window.dimensions.size();
  if (convolution.batch_groups > 1 || spatial_rank < 1 || spatial_rank > 3) return std::nullopt;
  Call call;
  for (const WindowDimension& window : convolution.window.dimensions) {
    const int64_t span = (window.size - 1) * window.window_dilation + 1;
    const auto [least, most] = std::minmax(window.padding_low, window.padding_high);
    if (window.reversed || window.base_dilation > 1 || least < 0 || most >= span) return std::nullopt;
    proto::OneDnnThunk::WindowDimension& dimension = *call.problem.add_window();
    dimension.set_stride(window.stride);
    dimension.set_gap(window.window_dilation - 1);
    dimension.set_padding_low(window.padding_low);
    dimension.set_padding_high(window.padding_high);
  }
  *call.problem.mutable_source() =
      WithFeaturesLast(instruction.operands[0].shape(), convolution.input_layout, call.operand_orders[0]);
  *call.problem.mutable_destination() =
      WithFeaturesLast(instruction.shape().WithType(sum_type), convolution.output_layout, call.result_order);

  const Shape& kernel = instruction.operands[1].shape();
  Dimensions sizes = Pick(kernel.dimensions, convolution.kernel_layout);
  Dimensions strides = Pick(RowMajorStrides(kernel.dimensions), convolution.kernel_layout);
  if (convolution.feature_groups > 1) {
    sizes[0] /= convolution.feature_groups;
    strides.insert(strides.begin(), sizes[0] * strides[0]);
    sizes.insert(sizes.begin(), convolution.feature_groups);
  }
  *call.problem.mutable_weights() = MakeTensor(kernel.type, sizes, strides);
  call.operand_orders[1] = Sequence(kernel.rank());
  return call;
}

// The type in which oneDNN would add the terms, if that is the one that the instruction asks for.
std::optional<ElementType> SumType(const Instruction& instruction) {
  const ElementType type = instruction.operands[0].type(), result = instruction.shape().type;
  if (instruction.operands[1].type() != type || BitWidth(result) > 32) return std::nullopt;
  if ((type == kF32 || type == kBF16) && IsFloat(result)) return kF32;
  if (type == kS8 && IsSigned(result)) return kS32;
  return std::nullopt;
}

// Several tiles of AMX each way, and enough work to repay a call and the loss of fusion.
bool SuitsAmx(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kDot || instruction.operands[0].type() == kF32) return false;
  const auto [rows, columns, depth] = SizesOf(instruction);
  return std::min({rows, columns, depth}) >= 32 && rows * columns >= (int64_t{1} << 22) / depth;
}

// The instruction's result in `sum_type`, or a null value if oneDNN does not accept it.
absl::StatusOr<Value> Emit(Builder& builder, const Instruction& instruction, ElementType sum_type,
                           int tasks) {
  std::optional<Call> call = instruction.opcode == Opcode::kDot ? DescribeProduct(instruction, sum_type)
                                                                : DescribeConvolution(instruction, sum_type);
  if (!call) return Value();
  call->problem.set_tasks(tasks);
  KILN_ASSIGN_OR_RETURN(const bool accepted, OneDnnAccepts(call->problem));
  if (!accepted) return Value();
  Instruction replacement{
      .opcode = Opcode::kCustomCall,
      .shapes = {Shape{sum_type, Pick(instruction.shape().dimensions, call->result_order)}},
      .operands = {builder.Transpose(instruction.operands[0], call->operand_orders[0]),
                   builder.Transpose(instruction.operands[1], call->operand_orders[1])},
      .attributes = CustomCall{.target = std::string(kOneDnnTarget),
                               .api_version = 1,
                               .opaque = call->problem.SerializeAsString()}};
  return builder.Transpose(builder.Add(std::move(replacement))->result(),
                           InversePermutation(call->result_order));
}

// oneDNN passes integer sums through f32, so a deep product is made of parts whose sums f32 holds exactly.
absl::StatusOr<Value> EmitExactly(Builder& builder, const Instruction& instruction, ElementType sum_type,
                                  int tasks) {
  constexpr int64_t kMaxExactDepth = (1 << 24) / (128 * 128), kMaxParts = 32;
  const int64_t depth = SizesOf(instruction).depth;
  if (sum_type != kS32 || depth <= kMaxExactDepth) return Emit(builder, instruction, sum_type, tasks);
  if (instruction.opcode != Opcode::kDot) return Value();
  const auto& numbers = instruction.get<DotDimensions>();
  const int64_t extent = CombinedExtents(instruction)[0], step = kMaxExactDepth / (depth / extent);
  if (step * kMaxParts < extent) return Value();
  Value total;
  for (int64_t start = 0; start < extent; start += step) {
    const int64_t limit = std::min(start + step, extent);
    Instruction part = instruction;
    part.operands = {builder.SliceAlong(part.operands[0], numbers.lhs_contracting[0], start, limit),
                     builder.SliceAlong(part.operands[1], numbers.rhs_contracting[0], start, limit)};
    KILN_ASSIGN_OR_RETURN(const Value sums, Emit(builder, part, sum_type, tasks));
    if (!sums) return Value();
    total = total ? builder.Binary(Opcode::kAdd, total, sums) : sums;
  }
  return total;
}

}  // namespace

absl::Status SelectOneDnn(Module& module, const Options& options, const Target& target, int threads) {
  if (!options.cpu_use_onednn.value_or(target.has_amx && !options.cpu_enable_custom_matmul_tiling)) {
    return absl::OkStatus();
  }
  const bool forced = options.cpu_use_onednn.has_value();
  const int tasks = options.cpu_multi_thread_eigen ? threads : 1;
  absl::Status status;
  Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kDot && instruction.opcode != Opcode::kConvolution) return std::nullopt;
    const std::optional<ElementType> sum_type = SumType(instruction);
    if (!sum_type || SizesOf(instruction).depth < 2 || !(forced || SuitsAmx(instruction))) {
      return std::nullopt;
    }
    const absl::StatusOr<Value> sums = EmitExactly(builder, instruction, *sum_type, tasks);
    if (forced) status.Update(sums.status());
    if (!sums.ok() || !*sums) return std::nullopt;
    return Values{builder.Convert(*sums, instruction.shape().type)};
  });
  return status;
}

}  // namespace kiln::cpu
