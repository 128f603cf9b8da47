#include "xla/codegen/vectors.h"

#include <array>
#include <bit>
#include <cstdlib>
#include <vector>

#include "llvm/IR/Constants.h"
#include "xla/codegen/elements.h"

namespace kiln {
namespace {

// An access as scalars of memory, of which a complex element has two.
class MemoryLanes {
 public:
  MemoryLanes(llvm::IRBuilderBase& builder, const Target& target, const LaneAccess& access)
      : builder_(builder),
        target_(target),
        access_(access),
        part_type_(ComponentType(access.type)),
        parts_(IsComplex(access.type) ? 2 : 1),
        scalar_(MemoryType(builder.getContext(), part_type_, 1)),
        alignment_(ByteWidth(part_type_)),
        first_(access.stride < 0 ? access.stride * (access.active - 1) * parts_ : 0),
        span_(is_contiguous() ? static_cast<int>((std::abs(access.stride) * (access.active - 1) + 1) * parts_)
                              : 1),
        padded_span_(std::max(access.lanes, static_cast<int>(std::bit_ceil(static_cast<unsigned>(span_))))) {}

  llvm::Value* Load() {
    llvm::Value* const span = is_contiguous() ? LoadSpan() : nullptr;
    llvm::Value* result =
        llvm::PoisonValue::get(RegisterType(builder_.getContext(), access_.type, access_.lanes));
    for (int part = 0; part < parts_; ++part) {
      llvm::Value* stored;
      if (access_.lanes == 1) {
        stored = builder_.CreateAlignedLoad(scalar_, AddressOf(0, part), alignment_);
      } else if (span) {
        // Inactive lanes repeat the first, so that they hold ordinary values.
        stored = is_plain() ? span : Shuffle(builder_, span, nullptr, access_.lanes, [&](int lane) {
          return Slot(lane < access_.active ? lane : 0, part);
        });
      } else if (goes_by_lanes()) {
        stored = llvm::Constant::getNullValue(Vector(access_.lanes));
        for (int lane = 0; lane < access_.active; ++lane) {
          llvm::Value* const scalar = builder_.CreateAlignedLoad(scalar_, AddressOf(lane, part), alignment_);
          stored = builder_.CreateInsertElement(stored, scalar, lane);
        }
      } else {
        llvm::Type* const type = Vector(access_.lanes);
        stored = builder_.CreateMaskedGather(type, Addresses(part), alignment_, LaneMaskOrNull(),
                                             llvm::Constant::getNullValue(type));
      }
      llvm::Value* const value = FromMemory(builder_, target_.element_features, part_type_, stored);
      result = parts_ == 1 ? value : builder_.CreateInsertValue(result, value, part);
    }
    return result;
  }

  void Store(llvm::Value* value) {
    std::array<llvm::Value*, 2> stored = {};
    for (int part = 0; part < parts_; ++part) {
      stored[part] = ToMemory(builder_, target_.element_features, part_type_,
                              parts_ == 1 ? value : builder_.CreateExtractValue(value, part));
      if (access_.lanes == 1) {
        builder_.CreateAlignedStore(stored[part], AddressOf(0, part), alignment_);
      } else if (goes_by_lanes()) {
        for (int lane = 0; lane < access_.active; ++lane) {
          builder_.CreateAlignedStore(builder_.CreateExtractElement(stored[part], lane),
                                      AddressOf(lane, part), alignment_);
        }
      } else if (!is_contiguous()) {
        builder_.CreateMaskedScatter(stored[part], Addresses(part), alignment_, LaneMaskOrNull());
      }
    }
    if (!is_contiguous() || goes_by_lanes()) return;
    const bool exact = !access_.mask && std::abs(access_.stride) == 1 && prefers_exact_width();
    const int width = exact ? span_ : padded_span_;
    llvm::Value* span = stored[0];
    if (!is_plain() || width != access_.lanes) {
      span = Shuffle(builder_, stored[0], stored[1], width, [&](int slot) {
        return LaneAt(slot) < 0 ? -1 : LaneAt(slot) + slot % parts_ * access_.lanes;
      });
    }
    llvm::Value* const address = Offset(access_.address, first_);
    if (exact) {
      builder_.CreateAlignedStore(span, address, alignment_);
    } else {
      builder_.CreateMaskedStore(span, address, alignment_, SpanMask());
    }
  }

 private:
  bool is_contiguous() const {
    return access_.lanes > 1 && !access_.offsets && std::abs(access_.stride) <= kMaxShuffledStride;
  }
  bool is_plain() const { return access_.stride == 1 && parts_ == 1; }
  // Without AVX-512, LLVM would compute each lane's address in a vector and then extract it. And a masked
  // store takes longer than a store for each lane, on AMD's processors several times as long.
  bool goes_by_lanes() const {
    return !target_.has_masked_memory_ops && !access_.offsets && !access_.mask &&
           std::abs(access_.stride) > 1;
  }
  bool prefers_exact_width() const {
    return std::has_single_bit(static_cast<unsigned>(span_)) || !target_.has_masked_memory_ops ||
           access_.is_tiny;
  }

  llvm::Type* Vector(int lanes) const { return llvm::FixedVectorType::get(scalar_, lanes); }
  llvm::Value* Offset(llvm::Value* address, int64_t scalars) {
    return scalars ? builder_.CreateConstGEP1_64(scalar_, address, scalars) : address;
  }
  llvm::Value* AddressOf(int lane, int part) {
    return Offset(access_.address, lane * access_.stride * parts_ + part);
  }

  // Between a lane and where it lies in the span; -1 for a slot that no lane has.
  int Slot(int lane, int part) const {
    return static_cast<int>(lane * access_.stride * parts_ - first_ + part);
  }
  int LaneAt(int slot) const {
    const int64_t element = (slot - slot % parts_ + first_) / parts_;
    return slot < span_ && element % access_.stride == 0 ? static_cast<int>(element / access_.stride) : -1;
  }

  llvm::Value* SpanMask() {
    if (!access_.mask) return LaneMask(builder_, padded_span_, [&](int slot) { return LaneAt(slot) >= 0; });
    if (is_plain()) return LaneMaskOrNull();
    llvm::Value* const none = llvm::Constant::getNullValue(access_.mask->getType());
    return Shuffle(builder_, access_.mask, none, padded_span_,
                   [&](int slot) { return LaneAt(slot) < 0 ? access_.lanes : LaneAt(slot); });
  }

  llvm::Value* LaneMaskOrNull() {
    if (access_.active == access_.lanes) return access_.mask;
    llvm::Value* const active =
        LaneMask(builder_, access_.lanes, [&](int lane) { return lane < access_.active; });
    return access_.mask ? builder_.CreateAnd(access_.mask, active) : active;
  }

  // Without AVX-512, LLVM splits a wide masked load, and if one part's mask then folds to a constant, it may
  // load all of that part, even from beyond the array.
  llvm::Value* Unfoldable(llvm::Value* mask) {
    const bool is_split = padded_span_ * ByteWidth(part_type_) > target_.vector_bytes;
    if (!is_split || !target_.element_features.x86 || target_.has_masked_memory_ops) return mask;
    llvm::Type* const integers = llvm::FixedVectorType::get(builder_.getInt32Ty(), padded_span_);
    llvm::Type* const floats = llvm::FixedVectorType::get(builder_.getFloatTy(), padded_span_);
    llvm::Value* const signs = builder_.CreateBitCast(builder_.CreateSExt(mask, integers), floats);
    return builder_.CreateIsNeg(
        builder_.CreateBitCast(builder_.CreateArithmeticFence(signs, floats), integers));
  }

  llvm::Value* LoadSpan() {
    llvm::Value* const address = Offset(access_.address, first_);
    llvm::Type* const padded = Vector(padded_span_);
    if (access_.mask || !prefers_exact_width()) {
      llvm::Value* const mask =
          access_.mask ? Unfoldable(SpanMask())
                       : LaneMask(builder_, padded_span_, [&](int slot) { return slot < span_; });
      return builder_.CreateMaskedLoad(padded, address, alignment_, mask,
                                       llvm::Constant::getNullValue(padded));
    }
    llvm::Value* const span = builder_.CreateAlignedLoad(Vector(span_), address, alignment_);
    if (span_ == padded_span_) return span;
    return Shuffle(builder_, span, llvm::Constant::getNullValue(span->getType()), padded_span_,
                   [&](int slot) { return std::min(slot, span_); });
  }

  llvm::Value* Addresses(int part) {
    llvm::Value* offsets = access_.offsets;
    if (!offsets) {
      const bool narrow = std::abs(access_.stride) * access_.lanes <= INT32_MAX;
      std::vector<llvm::Constant*> steps;
      for (int lane = 0; lane < access_.lanes; ++lane) {
        steps.push_back(
            llvm::ConstantInt::getSigned(builder_.getIntNTy(narrow ? 32 : 64), lane * access_.stride));
      }
      offsets = llvm::ConstantVector::get(steps);
    }
    llvm::Type* const element = parts_ == 1 ? scalar_ : llvm::ArrayType::get(scalar_, parts_);
    return builder_.CreateGEP(element, Offset(access_.address, part), offsets);
  }

  llvm::IRBuilderBase& builder_;
  const Target& target_;
  const LaneAccess& access_;
  const ElementType part_type_;
  const int parts_;
  llvm::Type* const scalar_;
  const llvm::Align alignment_;
  // The contiguous scalars that cover all active lanes: where they start, and how many they are.
  const int64_t first_;
  const int span_, padded_span_;
};

}  // namespace

llvm::Value* MapParts(llvm::IRBuilderBase& builder, llvm::Value* a, llvm::Value* b,
                      absl::FunctionRef<llvm::Value*(llvm::Value*, llvm::Value*)> function) {
  if (!a->getType()->isStructTy()) return function(a, b);
  std::array<llvm::Value*, 2> parts;
  for (const unsigned part : {0, 1}) {
    parts[part] =
        function(builder.CreateExtractValue(a, part), b ? builder.CreateExtractValue(b, part) : nullptr);
  }
  llvm::Value* const empty =
      llvm::PoisonValue::get(llvm::StructType::get(parts[0]->getType(), parts[1]->getType()));
  return builder.CreateInsertValue(builder.CreateInsertValue(empty, parts[0], 0), parts[1], 1);
}

int LanesOf(const llvm::Value* value) {
  const llvm::Type* type = value->getType();
  const auto* vector =
      llvm::dyn_cast<llvm::FixedVectorType>(type->isStructTy() ? type->getStructElementType(0) : type);
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

llvm::Value* Splat(llvm::IRBuilderBase& builder, llvm::Value* value, int lanes) {
  if (LanesOf(value) == lanes) return value;
  return MapParts(builder, value, nullptr,
                  [&](llvm::Value* part, llvm::Value*) { return builder.CreateVectorSplat(lanes, part); });
}

llvm::Value* ExtractLane(llvm::IRBuilderBase& builder, llvm::Value* vector, int lane) {
  return MapParts(builder, vector, nullptr,
                  [&](llvm::Value* part, llvm::Value*) { return builder.CreateExtractElement(part, lane); });
}

llvm::Value* Shuffle(llvm::IRBuilderBase& builder, llvm::Value* a, llvm::Value* b, int lanes,
                     absl::FunctionRef<int(int)> source) {
  llvm::SmallVector<int, 64> sources;
  for (int lane = 0; lane < lanes; ++lane) sources.push_back(source(lane));
  return MapParts(builder, a, b, [&](llvm::Value* first, llvm::Value* second) {
    return second ? builder.CreateShuffleVector(first, second, sources)
                  : builder.CreateShuffleVector(first, sources);
  });
}

llvm::Value* SelectLanes(llvm::IRBuilderBase& builder, llvm::Value* mask, llvm::Value* on_true,
                         llvm::Value* on_false) {
  return MapParts(builder, on_true, on_false,
                  [&](llvm::Value* a, llvm::Value* b) { return builder.CreateSelect(mask, a, b); });
}

llvm::Constant* LaneMask(llvm::IRBuilderBase& builder, int lanes, absl::FunctionRef<bool(int)> is_set) {
  llvm::SmallVector<llvm::Constant*, 64> bits;
  for (int lane = 0; lane < lanes; ++lane) bits.push_back(builder.getInt1(is_set(lane)));
  return llvm::ConstantVector::get(bits);
}

llvm::Value* EmitLoad(llvm::IRBuilderBase& builder, const Target& target, const LaneAccess& access) {
  return MemoryLanes(builder, target, access).Load();
}

void EmitStore(llvm::IRBuilderBase& builder, const Target& target, const LaneAccess& access,
               llvm::Value* value) {
  MemoryLanes(builder, target, access).Store(value);
}

}  // namespace kiln
