#include "xla/backends/gpu/attention/dense.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xla/backends/gpu/attention/online_softmax.h"
#include "xla/backends/gpu/warp_code.h"
#include "xla/base/arithmetic.h"
#include "xla/codegen/elements.h"

namespace kiln::gpu {
namespace {

constexpr int64_t kMaxHeadSize = 256;
constexpr int64_t kFewestKeys = 32;
constexpr int64_t kKeysAtATime = 64;
constexpr int64_t kMostWarps = 4;

// The problem without its values, which are gone by the time the kernel is emitted.
struct Layout {
  enum Array { kQueries, kKeys, kValues, kFirstOther };

  Dimensions extents;
  Dimensions batch, rows;  // The dimensions along which K and V vary, and those along which they do not.
  std::vector<Dimensions> strides;  // Of each argument, the result last.
  std::vector<ElementType> types;
  std::vector<DenseAttention::Operation> operations;

  int result() const { return static_cast<int>(types.size()) - 1; }
  int64_t row_count() const { return Product(Pick(extents, rows)); }
};

class DenseSource final : public AttentionSource {
 public:
  DenseSource(WarpCode& code, const Layout& layout, Expr batch, Expr first_row)
      : code_(code), layout_(layout), first_row_(first_row) {
    for (int array = 0; array <= layout.result(); ++array) {
      bases_.push_back(code.Advance(code.dialect().Argument(array), Offset(array, layout.batch, batch),
                                    ByteWidth(layout.types[array])));
    }
  }

  // The row's offset in each array.
  math::Exprs Locate(Expr row) override {
    math::Exprs offsets;
    for (int array = 0; array <= layout_.result(); ++array) {
      offsets.push_back(Offset(array, layout_.rows, first_row_ + row));
    }
    return offsets;
  }

  llvm::Value* QueryOf(const math::Exprs& row) override {
    return At(Layout::kQueries, row[Layout::kQueries]);
  }

  std::pair<llvm::Value*, llvm::Value*> KeyAndValueOf(Expr key) override {
    return {At(Layout::kKeys, key * layout_.strides[Layout::kKeys].back()),
            At(Layout::kValues, key * layout_.strides[Layout::kValues].back())};
  }

  Expr Logit(Expr logit, const math::Exprs& row, Expr key) override {
    for (const DenseAttention::Operation& operation : layout_.operations) {
      LlvmValues operands;
      for (const auto& [constant, other] : operation.operands) {
        const int array = Layout::kFirstOther + other;
        operands.push_back((constant ? code_.Float(*constant)
                            : other >= 0
                                ? code_.Load(layout_.types[array],
                                             At(array, row[array] + key * layout_.strides[array].back()))
                                : logit)
                               .value());
      }
      logit = code_.Of(EmitElementwise(logit.builder(), logit.features(), operation.opcode, {},
                                       ElementType::kF32, ElementType::kF32, operands));
    }
    return logit;
  }

  void StoreResult(const math::Exprs& row, Expr column, Expr value) override {
    const int array = layout_.result();
    code_.Store(layout_.types[array], At(array, row[array] + column * layout_.strides[array].back()), value);
  }

 private:
  Expr Offset(int array, DimensionSpan dimensions, Expr position) const {
    Expr offset = code_.Integer(0);
    for (size_t i = dimensions.size(); i-- > 0;) {
      const int64_t extent = layout_.extents[dimensions[i]];
      offset = offset + (i == 0 ? position : WarpCode::Remainder(position, extent)) *
                            layout_.strides[array][dimensions[i]];
      position = WarpCode::Quotient(position, extent);
    }
    return offset;
  }

  llvm::Value* At(int array, Expr offset) const {
    return code_.Advance(bases_[array], offset, ByteWidth(layout_.types[array]));
  }

  WarpCode& code_;
  const Layout& layout_;
  const Expr first_row_;
  LlvmValues bases_;
};

std::string TextOf(const Layout& layout, const AttentionTiles& tiles) {
  std::string text = absl::StrCat("attention of ", tiles.ToString(), " over [",
                                  absl::StrJoin(layout.extents, ","), "], strides");
  for (const Dimensions& strides : layout.strides) {
    absl::StrAppend(&text, " [", absl::StrJoin(strides, ","), "]");
  }
  for (const DenseAttention::Operation& operation : layout.operations) {
    absl::StrAppend(&text, ", ", operation.opcode);
    for (const auto& [constant, other] : operation.operands) {
      absl::StrAppend(&text, " ",
                      constant     ? absl::StrFormat("%.9g", *constant)
                      : other >= 0 ? absl::StrCat("a", other)
                                   : "x");
    }
  }
  return text;
}

}  // namespace

std::optional<Value> BuildDenseAttention(Builder& builder, const DenseAttention& attention,
                                         WarpKernels& kernels) {
  Layout layout{.extents = attention.extents, .operations = attention.operations};
  Values operands;
  std::vector<DenseAttention::Array> arrays = {attention.queries, attention.keys, attention.values};
  arrays.insert(arrays.end(), attention.others.begin(), attention.others.end());
  int64_t largest = attention.result.element_count();
  for (const auto& [value, strides] : arrays) {
    operands.push_back(value);
    layout.strides.push_back(strides);
    layout.types.push_back(value.type());
    largest = std::max(largest, value.shape().element_count());
  }
  layout.strides.push_back(attention.result_strides);
  layout.types.push_back(attention.result.type);
  for (int64_t i = 0; i + 1 < std::ssize(attention.extents); ++i) {
    (attention.keys.strides[i] != 0 || attention.values.strides[i] != 0 ? layout.batch : layout.rows)
        .push_back(i);
  }
  const int64_t key_size = attention.keys.value.dimensions().back(),
                value_size = attention.values.value.dimensions().back();
  const int64_t keys = attention.extents.back(), rows = layout.row_count(),
                batch = Product(Pick(layout.extents, layout.batch));
  // A warp goes through all the keys by itself, so a few rows of many keys would leave the GPU idle.
  const bool is_busy = rows >= kTileSide && batch * rows * kTileSide >= keys;
  if (!is_busy || keys < kFewestKeys || std::max(key_size, value_size) > kMaxHeadSize ||
      std::min(key_size, value_size) < 8 || largest > INT32_MAX) {
    return std::nullopt;
  }

  const ElementType type = attention.queries.value.type();
  const int64_t warps = std::clamp<int64_t>(batch * rows / kTileSide / kProcessors, 1,
                                            std::min(kMostWarps, CeilDivide(rows, kTileSide)));
  AttentionTiles tiles{type,
                       type,
                       key_size,
                       value_size,
                       std::gcd(kWidestAccessBytes, std::gcd(key_size, value_size) * ByteWidth(type)),
                       /*is_precise=*/false,
                       static_cast<int>(std::bit_floor<uint64_t>(warps)),
                       keys > kFewestKeys ? int{kKeysAtATime} : int{kFewestKeys}};
  tiles.FitIn(kernels.architecture());
  const int64_t row_tiles = CeilDivide(rows, tiles.rows());
  const auto emit = [=](WarpCode& code) {
    const Expr block = code.Of(code.dialect().BlockNumber()),
               first_row = WarpCode::Remainder(block, row_tiles) * tiles.rows();
    DenseSource source(code, layout, WarpCode::Quotient(block, row_tiles), first_row);
    EmitAttention(code, tiles, source, AtMost(rows - first_row, tiles.rows()), code.Integer(0),
                  code.Integer(keys));
  };
  WarpKernel kernel{.text = TextOf(layout, tiles),
                    .blocks = batch * row_tiles,
                    .threads = tiles.warps * kernels.architecture().warp_size,
                    .shared_bytes = tiles.shared_bytes(),
                    .flops = 2 * batch * rows * keys * (key_size + value_size),
                    .emit = emit};
  return kernels.Call(builder, std::move(kernel), operands, {attention.result})[0];
}

}  // namespace kiln::gpu
