// Most operations only get smaller shapes. The rest shift their indices, fetch halos or fill their padding.
#include "xla/spmd/local_operation.h"

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "xla/base/arithmetic.h"
#include "xla/hlo/combiners.h"
#include "xla/hlo/pattern.h"
#include "xla/spmd/rules.h"

namespace kiln::spmd {
namespace {

using enum Opcode;

class LocalOperation {
 public:
  LocalOperation(ShardBuilder& builder, const Instruction& whole, Values operands, Division& division)
      : builder_(builder),
        whole_(whole),
        division_(division),
        local_{whole.opcode, {}, std::move(operands), whole.attributes} {
    for (size_t i = 0; i < whole.shapes.size(); ++i) {
      local_.shapes.push_back(division.shardings[whole.operands.size() + i].ShardShape(whole.shapes[i]));
    }
    for (const std::shared_ptr<Computation>& region : whole.regions) {
      local_.regions.push_back(region->Clone());
    }
  }

  Values Build() && {
    switch (whole_.opcode) {
      case kIota: return {Iota()};
      case kReverse: return {Reverse()};
      case kSlice: Slice(); break;
      case kConcatenate: return {Concatenate()};
      case kPad: Pad(); break;
      case kDynamicSlice: return {DynamicSlice()};
      case kDynamicUpdateSlice: DynamicUpdateSlice(); break;
      case kGather: return {Gather()};
      case kScatter: Scatter(); break;
      case kReduce: return Reduce();
      case kReduceWindow: ReduceWindow(); break;
      case kDot: Dot(); break;
      case kConvolution: Convolve(); break;
      default: break;
    }
    return Finish();
  }

 private:
  Values Finish() {
    Instruction* const added = builder_.AddChecked(local_);
    CHECK(added->shapes == local_.shapes) << Describe(whole_);
    return added->results();
  }

  Value& operand(size_t i = 0) { return local_.operands[i]; }
  const Dimensions& result_sizes() const { return local_.shape().dimensions; }
  template <typename Kind>
  Kind& attributes() {
    return std::get<Kind>(local_.attributes);
  }

  Cut OperandCut(int64_t dimension, size_t i = 0) const {
    return {dimension, whole_.operands[i].dimensions()[dimension],
            division_.shardings[i].dimensions[dimension].axes};
  }
  Cut ResultCut(int64_t dimension) const {
    return {dimension, whole_.shape().dimensions[dimension],
            division_.shardings.back().dimensions[dimension].axes};
  }
  // The dimensions of the first operand that are divided.
  std::vector<Cut> Cuts() const {
    std::vector<Cut> cuts;
    for (int64_t i = 0; i < whole_.operands[0].shape().rank(); ++i) {
      if (Cut cut = OperandCut(i); !cut.axes.empty()) cuts.push_back(std::move(cut));
    }
    return cuts;
  }

  Value Zero(size_t i) { return builder_.Constant(Literal(Shape{operand(i).type()})); }
  Value Identity() { return builder_.Constant(*IdentityOf(*CombinerOf(whole_), whole_.shape().type)); }

  void FillPadding(size_t i, DimensionSpan dimensions, Value filler = {}) {  // With zeros by default.
    for (const int64_t dimension : dimensions) {
      const Cut cut = OperandCut(dimension, i);
      if (cut.size % PartCount(cut.axes) == 0) continue;
      operand(i) = builder_.Mask(operand(i), dimension, builder_.Offset(cut, operand(i)), cut.size,
                                 filler ? filler : Zero(i));
    }
  }

  // Every device along the axes starts from operand `i`, which must enter the combined result once.
  void CountOnce(size_t i, const MeshAxes& axes) {
    const Opcode combiner = *CombinerOf(whole_);
    const bool is_sum = combiner == kAdd || combiner == kXor;
    if (combiner == kMultiply || (is_sum && !IsSplatOf(whole_.operands[i], 0))) {
      operand(i) = builder_.KeepFirst(operand(i), axes, Identity());
    }
  }

  // The windows that give each device its part of a dimension of the result.
  Windows WindowsFor(int64_t dimension, int64_t first, int64_t stride = 1, int64_t extent = 1) const {
    const int64_t length = result_sizes()[dimension];
    return {first, length * stride, (length - 1) * stride + extent,
            CeilDivide(whole_.shape().dimensions[dimension], length)};
  }

  // Spreads the elements of operand `i` out, with `gap` fillers after each, and then fetches its windows.
  void Fetch(size_t i, Cut cut, const Windows& windows, Value filler, int64_t gap = 0) {
    cut.size += (cut.size - 1) * gap;
    operand(i) = builder_.FetchWindows(builder_.PadAlong(operand(i), filler, cut.dimension, 0, gap, gap), cut,
                                       windows, filler);
  }

  // An index of any type, as one of `type` between `least` and `greatest`.
  Value Clamped(Value index, int64_t least, int64_t greatest, ElementType type) {
    if (BitWidth(index.type()) < BitWidth(type)) index = builder_.Convert(index, type);
    if (IsSigned(index.type())) index = builder_.Apply(kMaximum, index, builder_.Index(index.type(), least));
    return builder_.Convert(builder_.Apply(kMinimum, index, builder_.Index(index.type(), greatest)), type);
  }
  ElementType IndexType() const {
    return ShardBuilder::IndexType(std::ranges::max(whole_.operands[0].dimensions()));
  }
  Value FromOwnStart(Value index, const Cut& cut, Value shard) {
    return builder_.Apply(kSubtract, index, builder_.Convert(builder_.Offset(cut, shard), index.type()));
  }

  Value Iota() {
    const Cut cut = ResultCut(attributes<Axis>().value);
    if (cut.axes.empty()) return Finish()[0];
    const Value own =
        builder_.Iota(local_.shape().WithType(ShardBuilder::IndexType(cut.size)), cut.dimension);
    return builder_.Convert(builder_.Apply(kAdd, own, builder_.Offset(cut, own)), whole_.shape().type);
  }

  Value Reverse() {
    Value reversed = Finish()[0];
    for (Cut& cut : Cuts()) {
      if (!Contains(attributes<Axes>().values, cut.dimension)) continue;
      // The padding is now in front.
      const int64_t parts = PartCount(cut.axes), padding = RoundUp(cut.size, parts) - cut.size;
      cut.size += padding;
      reversed = builder_.FetchWindows(builder_.Send(reversed, cut.axes, -1, parts - 1), cut,
                                       WindowsFor(cut.dimension, padding), {});
    }
    return reversed;
  }

  void Slice() {
    auto& bounds = attributes<SliceBounds>();
    for (const Cut& cut : Cuts()) {
      const int64_t i = cut.dimension;
      Fetch(0, cut, WindowsFor(i, std::exchange(bounds.starts[i], 0), bounds.strides[i]), {});
      bounds.limits[i] = operand().dimensions()[i];
    }
  }

  Value Concatenate() {
    const Cut joined = ResultCut(attributes<Axis>().value);
    if (joined.axes.empty()) return Finish()[0];
    Value result;
    for (int64_t i = 0, start = 0; i < std::ssize(local_.operands); ++i) {
      const Cut cut = OperandCut(joined.dimension, i);
      Fetch(i, cut, WindowsFor(cut.dimension, -start), {});
      const Value offset = builder_.Offset(joined, operand(i));
      const Value position = builder_.Binary(kSubtract, offset, builder_.Index(offset.type(), start));
      result = result ? builder_.Mask(operand(i), cut.dimension, position, cut.size, result) : operand(i);
      start += cut.size;
    }
    return result;
  }

  void Pad() {
    auto& padding = attributes<Padding>();
    for (const Cut& cut : Cuts()) {
      const int64_t i = cut.dimension;
      if (padding.low[i] != 0 || padding.high[i] != 0 || padding.interior[i] != 0) {
        Fetch(0, cut, WindowsFor(i, -padding.low[i]), operand(1), padding.interior[i]);
      }
      padding.low[i] = padding.high[i] = padding.interior[i] = 0;
    }
  }

  // Gives the starts of a window, from operand `first` on, one type. Returns the cuts that it does not span.
  std::vector<Cut> LocalizeStarts(size_t first, const Dimensions& extents) {
    std::vector<Cut> cuts = Cuts();
    std::erase_if(cuts, [&](const Cut& cut) { return extents[cut.dimension] == cut.size; });
    for (size_t i = 0; i < extents.size() && !cuts.empty(); ++i) {
      operand(first + i) =
          Clamped(operand(first + i), 0, whole_.operands[0].dimensions()[i] - extents[i], IndexType());
    }
    for (const Cut& cut : cuts) {
      operand(first + cut.dimension) = FromOwnStart(operand(first + cut.dimension), cut, operand());
    }
    return cuts;
  }

  // Each device contributes the part of the window that it has.
  Value DynamicSlice() {
    const std::vector<Cut> cuts = LocalizeStarts(1, whole_.shape().dimensions);
    for (const Cut& cut : cuts) {
      const int64_t extent = result_sizes()[cut.dimension];
      Value& start = operand(1 + cut.dimension);
      operand() = builder_.PadAlong(operand(), Identity(), cut.dimension, extent, extent);
      start = builder_.Binary(kAdd, start, builder_.Index(start.type(), extent));
    }
    return Finish()[0];
  }

  // Each device rewrites the window of its part that is nearest to the update, with what of the update is
  // there.
  void DynamicUpdateSlice() {
    const std::vector<Cut> cuts = LocalizeStarts(2, whole_.operands[1].dimensions());
    if (cuts.empty()) return;
    Values shifts;
    for (const Cut& cut : cuts) {
      const int64_t i = cut.dimension, held = operand().dimensions()[i],
                    length = std::min(held, operand(1).dimensions()[i]);
      const Value start = operand(2 + i);
      operand(2 + i) = Clamped(start, 0, held - length, start.type());
      shifts.push_back(builder_.Binary(kSubtract, operand(2 + i), start));
      operand(1) = builder_.DynamicSliceAlong(
          builder_.PadAlong(operand(1), {}, i, length, length), i,
          builder_.Binary(kAdd, shifts.back(), builder_.Index(start.type(), length)), length);
    }
    const Value old =
        builder_.DynamicSlice(operand(), ValueSpan(local_.operands).subspan(2), operand(1).dimensions());
    for (size_t i = 0; i < cuts.size(); ++i) {
      const int64_t dimension = cuts[i].dimension;
      operand(1) =
          builder_.Mask(operand(1), dimension, shifts[i], whole_.operands[1].dimensions()[dimension], old);
    }
  }

  // Makes the indices of a gather or scatter count from the start of this device's part. Returns whether each
  // index vector falls within it, or null if all do.
  Value LocalizeIndices(Value& indices) {
    const bool gathers = whole_.opcode == kGather;
    const Indexing& indexing = whole_.get<Indexing>();
    const auto is_shifted = [&](int64_t i) {
      return gathers ? !AreIndependent(OperandCut(i).axes, division_.reduced) : !OperandCut(i).axes.empty();
    };
    if (std::ranges::none_of(indexing.start_dimensions, is_shifted)) return {};
    const int64_t along = indexing.index_vector_dimension;
    if (along == indices.shape().rank()) {
      indices = builder_.Reshape(indices, Joined(indices.dimensions(), {1}));
    }
    Values components;
    Value is_own;
    for (int64_t i = 0; i < std::ssize(indexing.start_dimensions); ++i) {
      const Cut cut = OperandCut(indexing.start_dimensions[i]);
      // A gather clamps its indices, and a scatter drops what is out of bounds.
      Value& index =
          components.emplace_back(Clamped(builder_.SliceAlong(indices, along, i, i + 1),
                                          gathers ? 0 : -cut.size, cut.size - gathers, IndexType()));
      if (!is_shifted(cut.dimension)) continue;
      index = FromOwnStart(index, cut, operand());
      const Value is_within = builder_.IsWithin(index, operand().dimensions()[cut.dimension]);
      is_own = is_own ? builder_.Binary(kAnd, is_own, is_within) : is_within;
    }
    indices = builder_.Concatenate(components, along);
    return builder_.Reshape(is_own, Pick(is_own.dimensions(), Complement(is_own.shape().rank(), {along})));
  }

  Value Gather() {
    auto& indexing = attributes<Indexing>();
    for (const Cut& cut : Cuts()) {
      int64_t& extent = indexing.slice_sizes[cut.dimension];
      extent = std::min(extent, operand().dimensions()[cut.dimension]);
    }
    indexing.indices_are_sorted = false;  // Those in the padding are not.
    const Value is_own = LocalizeIndices(operand(1));
    const Value gathered = Finish()[0];
    if (!is_own) return gathered;
    const Dimensions batch = Complement(std::ssize(result_sizes()), indexing.window_dimensions);
    return builder_.Choose(builder_.Broadcast(is_own, result_sizes(), batch), gathered, Identity());
  }

  void Scatter() {
    auto& indexing = attributes<Indexing>();
    const size_t count = whole_.shapes.size();
    if (!Cuts().empty() || !division_.reduced.empty()) {
      indexing.indices_are_sorted = indexing.unique_indices = false;
    }
    LocalizeIndices(operand(count));
    if (division_.reduced.empty()) return;
    CountOnce(0, division_.reduced);
    FillPadding(2, Complement(operand(2).shape().rank(), indexing.window_dimensions), Identity());
  }

  Values Reduce() {
    const Dimensions& dimensions = whole_.get<Axes>().values;
    const MeshAxes terms = division_.shardings.back().unreduced;
    if (terms.empty()) return Finish();
    if (CombinerOf(whole_)) {
      FillPadding(0, dimensions, Identity());
      CountOnce(1, terms);
      return Finish();
    }
    // The parts' results are gathered in their order, and reduced once more.
    const size_t count = whole_.shapes.size();
    for (size_t i = 0; i < count; ++i) FillPadding(i, dimensions, operand(count + i));
    const Values partial = Finish();
    for (size_t i = 0; i < count; ++i) {
      operand(i) = builder_.AllGather(builder_.Reshape(partial[i], Joined({1}, result_sizes())), terms, 0);
      division_.shardings[2 * count + i].unreduced.clear();
    }
    local_.attributes = Axes{{0}};
    local_.regions = {whole_.regions[0]->Clone()};
    return Finish();
  }

  static int64_t Extent(const WindowDimension& window) {
    return (window.size - 1) * window.window_dilation + 1;
  }
  static void DropPadding(WindowDimension& window) {
    window.padding_low = window.padding_high = 0;
    window.base_dilation = 1;
  }

  void ReduceWindow() {
    const size_t count = whole_.shapes.size();
    for (const Cut& cut : Cuts()) {
      WindowDimension& window = attributes<Window>().dimensions[cut.dimension];
      if (window == WindowDimension()) continue;
      const Windows windows = WindowsFor(cut.dimension, -window.padding_low, window.stride, Extent(window));
      for (size_t i = 0; i < count; ++i) Fetch(i, cut, windows, operand(count + i), window.base_dilation - 1);
      DropPadding(window);
    }
  }

  void Dot() {
    FillPadding(0, attributes<DotDimensions>().lhs_contracting);
    FillPadding(1, attributes<DotDimensions>().rhs_contracting);
  }

  void Convolve() {
    auto& convolution = attributes<Convolution>();
    const Dimensions &input = convolution.input_layout, &kernel = convolution.kernel_layout,
                     &output = convolution.output_layout;
    for (int64_t* groups : {&convolution.batch_groups, &convolution.feature_groups}) {
      *groups /= std::min(*groups, PartCount(ResultCut(output[1]).axes));
    }
    FillPadding(0, {input[1]});
    FillPadding(1, {kernel[1]});
    for (size_t i = 2; i < input.size(); ++i) {
      const Cut cut = OperandCut(input[i]);
      WindowDimension& window = convolution.window.dimensions[i - 2];
      if (cut.axes.empty() || window == WindowDimension()) continue;
      window.size = operand(1).dimensions()[kernel[i]];
      Windows windows = WindowsFor(output[i], -window.padding_low, window.stride, Extent(window));
      if (ResultCut(output[i]).axes.empty()) {  // Then the kernel is divided.
        windows.step = window.size * window.window_dilation;
        windows.count = PartCount(cut.axes);
      }
      Fetch(0, cut, windows, Zero(0), window.base_dilation - 1);
      DropPadding(window);
    }
  }

  ShardBuilder& builder_;
  const Instruction& whole_;
  Division& division_;
  Instruction local_;
};

}  // namespace

Values BuildLocalOperation(ShardBuilder& builder, const Instruction& instruction, Values operands,
                           Division& division) {
  return LocalOperation(builder, instruction, std::move(operands), division).Build();
}

}  // namespace kiln::spmd
