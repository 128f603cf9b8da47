#include "xla/codegen/math/instructions.h"

#include <algorithm>
#include <bit>

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace kiln::math {
namespace {

namespace Intrinsic = llvm::Intrinsic;

// The intrinsics of one instruction, for registers of 128, 256 and 512 bits.
struct Forms {
  Intrinsic::ID f32[3];
  Intrinsic::ID f64[3];
};

// Lanes [first, first + count) of a value. Those past its end are poison.
llvm::Value* Lanes(Expr x, int first, int count) {
  llvm::IRBuilderBase& builder = x.builder();
  if (x.lanes() == count) return x.value();
  if (x.lanes() == 1) {
    return builder.CreateInsertElement(llvm::FixedVectorType::get(x.type(), count), x.value(), uint64_t{0});
  }
  const int present = std::min(count, x.lanes() - first);
  return builder.CreateShuffleVector(x.value(), llvm::createSequentialMask(first, present, count - present));
}

// Cuts or pads the operands to registers of `register_bits`, and joins what `emit` makes of each.
Expr ByRegister(absl::Span<const Expr> operands, int register_bits,
                absl::FunctionRef<llvm::Value*(llvm::SmallVector<llvm::Value*>)> emit) {
  const Expr x = operands.front();
  const int count = register_bits / x.width();
  llvm::SmallVector<llvm::Value*> pieces;
  for (int first = 0; first < x.lanes(); first += count) {
    llvm::SmallVector<llvm::Value*> registers;
    for (const Expr& operand : operands) registers.push_back(Lanes(operand, first, count));
    pieces.push_back(emit(std::move(registers)));
  }
  if (x.lanes() == 1) return x.With(x.builder().CreateExtractElement(pieces.front(), uint64_t{0}));
  const Expr joined =
      x.With(pieces.size() == 1 ? pieces.front() : llvm::concatenateVectors(x.builder(), pieces));
  return x.With(Lanes(joined, 0, x.lanes()));
}

int RegisterBits(Expr x, int least = 128) {
  return std::clamp<int>(std::bit_ceil<unsigned>(x.lanes() * x.width()), least, 512);
}

// Fills in the parameters that follow `arguments`: all lanes are active, and round in the current direction.
llvm::Value* CallUnmasked(llvm::IRBuilderBase& builder, Intrinsic::ID intrinsic,
                          llvm::SmallVector<llvm::Value*> arguments) {
  constexpr int kCurrentDirection = 4;
  for (llvm::Type* type :
       Intrinsic::getType(builder.getContext(), intrinsic)->params().drop_front(arguments.size())) {
    const bool is_mask = type->getScalarSizeInBits() == 1 || type->isIntegerTy(8) || type->isIntegerTy(16);
    arguments.push_back(is_mask               ? llvm::Constant::getAllOnesValue(type)
                        : type->isIntegerTy() ? builder.getInt32(kCurrentDirection)
                                              : llvm::Constant::getNullValue(type));
  }
  return builder.CreateIntrinsic(intrinsic, {}, arguments);
}

Expr Apply(const Forms& forms, absl::Span<const Expr> operands,
           llvm::ArrayRef<llvm::Value*> immediates = {}) {
  const Expr x = operands.front();
  const int bits = RegisterBits(x);
  const Intrinsic::ID intrinsic = (x.is_double() ? forms.f64 : forms.f32)[bits / 256];
  return ByRegister(operands, bits, [&](llvm::SmallVector<llvm::Value*> arguments) {
    arguments.append(immediates.begin(), immediates.end());
    return CallUnmasked(x.builder(), intrinsic, std::move(arguments));
  });
}

llvm::Constant* ConstantVector(llvm::Type* element, absl::Span<const double> numbers) {
  llvm::SmallVector<llvm::Constant*, 16> elements;
  for (const double number : numbers) elements.push_back(llvm::ConstantFP::get(element, number));
  return llvm::ConstantVector::get(elements);
}

}  // namespace

Expr NativeExtremum(Expr a, Expr b, bool is_maximum) {
  return a.With(a.builder().CreateBinaryIntrinsic(is_maximum ? Intrinsic::maximum : Intrinsic::minimum,
                                                  a.value(), b.value()));
}

Expr LookUp(absl::Span<const double> table, Expr index) {
  llvm::IRBuilderBase& builder = index.builder();
  const ElementFeatures& features = index.features();
  const bool is_double = index.width() == 64;
  const bool has_avx2 = features.x86 && features.fused_multiply_add;
  if (index.lanes() == 1 || !(is_double ? features.avx512 : has_avx2)) {
    return LoadEntry(table, index.width(), index & 15);
  }
  llvm::Type* element = is_double ? builder.getDoubleTy() : builder.getFloatTy();
  const auto permute = [&](Intrinsic::ID intrinsic, int bits, absl::Span<const double> entries) {
    return ByRegister({index}, bits, [&](llvm::SmallVector<llvm::Value*> indices) {
      if (!is_double) return CallUnmasked(builder, intrinsic, {ConstantVector(element, entries), indices[0]});
      return CallUnmasked(
          builder, intrinsic,
          {ConstantVector(element, entries.first(8)), indices[0], ConstantVector(element, entries.last(8))});
    });
  };
  if (features.avx512) {
    return permute(is_double ? Intrinsic::x86_avx512_vpermi2var_pd_512 : Intrinsic::x86_avx512_permvar_sf_512,
                   512, table);
  }
  const Expr low = permute(Intrinsic::x86_avx2_permps, 256, table.first(8));
  const Expr high = permute(Intrinsic::x86_avx2_permps, 256, table.last(8));
  return Select((index << 28) < 0, high, low);
}

Expr FromHalfBits(Expr bits) {
  llvm::IRBuilderBase& builder = bits.builder();
  return ToFloat(
      bits.With(builder.CreateBitCast(bits.value(), bits.type()->getWithNewType(builder.getHalfTy()))), 32);
}

Expr ToHalfBits(Expr x) {
  llvm::IRBuilderBase& builder = x.builder();
  return Bits(x.With(builder.CreateFPTrunc(x.value(), x.type()->getWithNewType(builder.getHalfTy()))));
}

Expr ToBfloatBits(Expr x) {
  llvm::IRBuilderBase& builder = x.builder();
  const int bits = RegisterBits(x, 256);
  const Intrinsic::ID intrinsic =
      bits == 512 ? Intrinsic::x86_avx512bf16_cvtneps2bf16_512 : Intrinsic::x86_avx512bf16_cvtneps2bf16_256;
  return ByRegister({x}, bits, [&](llvm::SmallVector<llvm::Value*> arguments) {
    return Bits(x.With(CallUnmasked(builder, intrinsic, std::move(arguments)))).value();
  });
}

namespace avx512 {

Expr Scale(Expr x, Expr exponent) {
  return Apply({{Intrinsic::x86_avx512_mask_scalef_ps_128, Intrinsic::x86_avx512_mask_scalef_ps_256,
                 Intrinsic::x86_avx512_mask_scalef_ps_512},
                {Intrinsic::x86_avx512_mask_scalef_pd_128, Intrinsic::x86_avx512_mask_scalef_pd_256,
                 Intrinsic::x86_avx512_mask_scalef_pd_512}},
               {x, exponent});
}

Expr Range(Expr a, Expr b, bool is_maximum) {
  constexpr int kKeepSign = 4;
  return Apply({{Intrinsic::x86_avx512_mask_range_ps_128, Intrinsic::x86_avx512_mask_range_ps_256,
                 Intrinsic::x86_avx512_mask_range_ps_512},
                {Intrinsic::x86_avx512_mask_range_pd_128, Intrinsic::x86_avx512_mask_range_pd_256,
                 Intrinsic::x86_avx512_mask_range_pd_512}},
               {a, b}, {a.builder().getInt32(kKeepSign | is_maximum)});
}

Expr EstimateRsqrt(Expr x) {
  return Apply({{Intrinsic::x86_avx512_rsqrt14_ps_128, Intrinsic::x86_avx512_rsqrt14_ps_256,
                 Intrinsic::x86_avx512_rsqrt14_ps_512},
                {Intrinsic::x86_avx512_rsqrt14_pd_128, Intrinsic::x86_avx512_rsqrt14_pd_256,
                 Intrinsic::x86_avx512_rsqrt14_pd_512}},
               {x});
}

Expr FixUp(Expr result, Expr input, const Responses& responses) {
  const Response by_class[] = {responses.nan,      responses.nan,      responses.zero,     Response::kResult,
                               responses.negative, responses.infinity, responses.negative, Response::kResult};
  uint32_t table = 0;
  for (int i = 0; i < 8; ++i) table |= static_cast<uint32_t>(by_class[i]) << 4 * i;
  return Apply({{Intrinsic::x86_avx512_mask_fixupimm_ps_128, Intrinsic::x86_avx512_mask_fixupimm_ps_256,
                 Intrinsic::x86_avx512_mask_fixupimm_ps_512},
                {Intrinsic::x86_avx512_mask_fixupimm_pd_128, Intrinsic::x86_avx512_mask_fixupimm_pd_256,
                 Intrinsic::x86_avx512_mask_fixupimm_pd_512}},
               {result, input, Bits(input).Like(table)},
               {/*exceptions to report*/ input.builder().getInt32(0)});
}

}  // namespace avx512
}  // namespace kiln::math
