#include "xla/codegen/node_emitter.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "llvm/IR/Module.h"
#include "xla/base/arithmetic.h"
#include "xla/codegen/elements.h"

namespace kiln {
namespace {

using Kind = Node::Kind;

constexpr VariableSet kLanes = Only(kLaneVariable) | Only(kPartialLaneVariable);
constexpr int64_t kTinyArrayBytes = 512;

// Tags for what the cache holds besides nodes' own values.
constexpr int64_t kVectorOfNode = INT64_MIN;

int BitsFor(Range range) { return range.Within(INT32_MIN, INT32_MAX) ? 32 : 64; }

// index == uniform + varying, where only the latter differs between lanes.
std::pair<Index, Index> SplitByLanes(const Index& index) {
  Index uniform = index.constant(), varying;
  for (const auto& [atom, coefficient] : index.terms()) {
    (atom->variables & kLanes ? varying : uniform) += Index(atom, coefficient);
  }
  return {uniform, varying};
}

}  // namespace

NodeEmitter::NodeEmitter(ControlFlow* flow, const Program* program, const Target* target,
                         ArrayAddress address, int lanes)
    : flow_(*flow),
      builder_(flow->builder()),
      program_(*program),
      target_(*target),
      address_(std::move(address)),
      lanes_(lanes),
      root_level_(flow->depth()) {}

void NodeEmitter::Bind(int variable, llvm::Value* value) {
  variables_[variable] = value;
  levels_[variable] = flow_.depth();
}

void NodeEmitter::With(int variable, llvm::Value* value, absl::FunctionRef<void()> body) {
  Bind(variable, value);
  body();
  if (std::ssize(cache_) > flow_.depth()) cache_.resize(flow_.depth());
}

int NodeEmitter::LevelOf(VariableSet variables) const {
  int level = root_level_;
  for (; variables; variables &= variables - 1) level = std::max(level, levels_[std::countr_zero(variables)]);
  return level;
}

int NodeEmitter::LevelOf(const Node* node) {
  return !updated_.empty() && ReadsUpdated(node) ? flow_.depth() : LevelOf(node->variables);
}

bool NodeEmitter::ReadsUpdated(const Node* node) {
  if (const auto found = reads_updated_.find(node); found != reads_updated_.end()) return found->second;
  bool reads = node->kind == Kind::kLoad && std::ranges::count(updated_, node->array()) > 0;
  for (const Node* operand : node->operands) reads |= ReadsUpdated(operand);
  for (const Index::Term& term : node->index.terms()) reads |= ReadsUpdated(term.atom);
  return reads_updated_[node] = reads;
}

int NodeEmitter::LevelOfTerms(const Index& index) {
  int level = root_level_;
  for (const Index::Term& term : index.terms()) level = std::max(level, LevelOf(term.atom));
  return level;
}

int NodeEmitter::BitsOf(VariableSet variables, Range range) const {
  return narrow_ || (variables & kLanes) ? BitsFor(range) : 64;
}

llvm::Value* NodeEmitter::Cached(const Key& key, int level, absl::FunctionRef<llvm::Value*()> emit) {
  if (std::ssize(cache_) <= level) cache_.resize(level + 1);
  if (const auto found = cache_[level].find(key); found != cache_[level].end()) return found->second;
  llvm::Value* const value = flow_.At(level, emit);
  return cache_[level][key] = value;
}

llvm::Value* NodeEmitter::Emit(const Node* node) {
  if (node->kind == Kind::kConstant) return ElementConstant(builder_.getContext(), node->literal(), 1);
  return Cached({node, nullptr, 0}, LevelOf(node), [&] { return Compute(*node); });
}

llvm::Value* NodeEmitter::EmitVector(const Node* node) {
  if (node->kind == Kind::kConstant) return ElementConstant(builder_.getContext(), node->literal(), lanes_);
  if (node->variables & kLanes) return Emit(node);
  return Cached({node, nullptr, kVectorOfNode}, LevelOf(node),
                [&] { return Splat(builder_, Emit(node), lanes_); });
}

llvm::Value* NodeEmitter::Apply(const Node& node, absl::Span<llvm::Value* const> operands) {
  const auto is_alike = [&](const Node* other) {
    return other->opcode == node.opcode && other->operands[0]->type == node.operands[0]->type;
  };
  const auto is_constant = [](const llvm::Value* operand) { return llvm::isa<llvm::Constant>(operand); };
  if (std::ranges::none_of(called_, is_alike) || std::ranges::any_of(operands, is_constant)) {
    return ApplyInline(node, operands);
  }
  return builder_.CreateCall(SharedCopy(node, operands), llvm::ArrayRef(operands.data(), operands.size()));
}

llvm::Function* NodeEmitter::SharedCopy(const Node& node, absl::Span<llvm::Value* const> operands) {
  llvm::Module& module = *builder_.GetInsertBlock()->getModule();
  const int lanes = LanesOf(operands[0]);
  const std::string name = absl::StrCat(node.opcode, "_", lanes, "x", node.operands[0]->type);
  if (llvm::Function* const known = module.getFunction(name)) return known;
  const std::vector<llvm::Type*> types(operands.size(), operands[0]->getType());
  llvm::Function* const function = llvm::Function::Create(
      llvm::FunctionType::get(RegisterType(module.getContext(), node.type, lanes), types, /*isVarArg=*/false),
      llvm::Function::InternalLinkage, name, module);
  function->setDoesNotAccessMemory();
  const llvm::IRBuilderBase::InsertPointGuard guard(builder_);
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  LlvmValues parameters;
  for (llvm::Argument& parameter : function->args()) parameters.push_back(&parameter);
  builder_.CreateRet(ApplyInline(node, parameters));
  return function;
}

llvm::Value* NodeEmitter::ApplyInline(const Node& node, absl::Span<llvm::Value* const> operands) {
  return EmitElementwise(builder_, target_.element_features, node.opcode, node.attributes(),
                         node.operands.back()->type, node.type, operands);
}

llvm::Value* NodeEmitter::Compute(const Node& node) {
  const bool is_vector = node.variables & kLanes;
  switch (node.kind) {
    case Kind::kVariable: {
      if (!is_vector) return variables_[node.number];
      llvm::SmallVector<uint32_t, 64> steps(lanes_);
      std::iota(steps.begin(), steps.end(), 0);
      return llvm::ConstantDataVector::get(builder_.getContext(), steps);
    }
    case Kind::kQuotient:
    case Kind::kRemainder: return ComputeDivision(node);
    case Kind::kIndexOf: {
      llvm::Value* const integer = Emit(node.operands[0]);
      return builder_.CreateZExtOrTrunc(
          integer, integer->getType()->getWithNewBitWidth(BitsOf(node.variables, node.range)));
    }
    case Kind::kIndexValue: return EmitInteger(node.index, BitWidth(node.type));
    case Kind::kInRange: {
      const Range range = node.index.range();
      llvm::Value* const index =
          EmitInteger(node.index, BitsOf(node.variables, {range.low, std::max(range.high, node.number)}));
      return builder_.CreateICmpULT(index, llvm::ConstantInt::get(index->getType(), node.number));
    }
    case Kind::kLoad: return ComputeLoad(node);
    default: {
      CHECK(node.kind == Kind::kElementwise);
      absl::InlinedVector<llvm::Value*, 3> operands;
      for (const Node* operand : node.operands) {
        operands.push_back(is_vector ? EmitVector(operand) : Emit(operand));
      }
      return Apply(node, operands);
    }
  }
}

llvm::Value* NodeEmitter::ComputeDivision(const Node& node) {
  // The graph has shifted the dividend so that it is never negative.
  llvm::Value* const dividend = EmitInteger(node.index, BitsOf(node.variables, node.index.range()));
  llvm::Value* const divisor = llvm::ConstantInt::get(dividend->getType(), node.number);
  return node.kind == Kind::kQuotient ? builder_.CreateUDiv(dividend, divisor)
                                      : builder_.CreateURem(dividend, divisor);
}

llvm::Value* NodeEmitter::Accumulate(llvm::Value* start, const Index& index, int64_t scale, int bits) {
  llvm::IntegerType* const type = builder_.getIntNTy(bits);
  absl::InlinedVector<Index::Term, 4> terms(index.terms().begin(), index.terms().end());
  std::ranges::stable_sort(terms, {}, [&](const Index::Term& term) { return LevelOf(term.atom); });
  llvm::Value* sum = start;
  const auto add = [&](llvm::Value* offset) {
    if (!sum) return offset;
    return sum->getType()->isPointerTy() ? builder_.CreatePtrAdd(sum, offset)
                                         : builder_.CreateAdd(sum, offset);
  };
  for (const Index::Term& term : terms) {
    const int64_t factor = term.coefficient * scale;
    const int level = LevelOf(term.atom);
    llvm::Value* const multiple = Cached({term.atom, type, factor}, level, [&] {
      llvm::Value* const atom = builder_.CreateZExtOrTrunc(Emit(term.atom), type);
      return factor == 1 ? atom : builder_.CreateMul(atom, llvm::ConstantInt::getSigned(type, factor));
    });
    sum = sum ? Cached({term.atom, sum, factor}, level, [&] { return add(multiple); }) : multiple;
  }
  // Added where it is used, the constant folds into an addressing mode.
  return index.constant() != 0 || !sum ? add(llvm::ConstantInt::getSigned(type, index.constant() * scale))
                                       : sum;
}

llvm::Value* NodeEmitter::EmitIndex(const Index& index) { return Accumulate(nullptr, index, 1); }

llvm::Value* NodeEmitter::EmitAddress(ArrayId array, const Index& position) {
  if (narrow_ && !position.is_constant()) return EmitNarrowAddress(array, position);
  return Accumulate(address_(array), position, ByteWidth(program_.arrays[array].type));
}

llvm::Value* NodeEmitter::EmitNarrowAddress(ArrayId array, const Index& position) {
  const int64_t width = ByteWidth(program_.arrays[array].type);
  int64_t unit = 0;
  for (const Index::Term& term : position.terms()) unit = std::gcd(unit, term.coefficient);
  Index units;
  for (const auto& [atom, coefficient] : position.terms()) units += Index(atom, coefficient / unit);
  llvm::Value *const base = address_(array), *const count =
                                                 Accumulate(nullptr, units, 1, BitsFor(units.range()));
  // Neighbours share this address, which is how LLVM finds that one wide access can serve them.
  llvm::Value* const address = Cached({count, base, unit * width}, LevelOfTerms(position), [&] {
    return builder_.CreatePtrAdd(base, builder_.CreateMul(builder_.CreateSExt(count, builder_.getInt64Ty()),
                                                          builder_.getInt64(unit * width)));
  });
  return position.constant() == 0
             ? address
             : builder_.CreatePtrAdd(address, builder_.getInt64(position.constant() * width));
}

llvm::Value* NodeEmitter::EmitInteger(const Index& index, int bits) {
  const auto [uniform, varying] = SplitByLanes(index);
  llvm::Value* const scalar = builder_.CreateSExtOrTrunc(
      Accumulate(nullptr, uniform, 1, BitsOf(0, uniform.range())), builder_.getIntNTy(bits));
  if (varying.is_constant()) return scalar;
  llvm::Value* sum = uniform == 0 ? nullptr : Splat(builder_, scalar, lanes_);
  for (const auto& [atom, coefficient] : varying.terms()) {
    llvm::Value* term =
        builder_.CreateZExtOrTrunc(Emit(atom), llvm::FixedVectorType::get(scalar->getType(), lanes_));
    if (coefficient != 1) {
      term = builder_.CreateMul(
          term,
          Splat(builder_, builder_.CreateTrunc(builder_.getInt64(coefficient), scalar->getType()), lanes_));
    }
    sum = sum ? builder_.CreateAdd(sum, term) : term;
  }
  return sum;
}

LaneAccess NodeEmitter::Locate(ArrayId array, ElementType type, const Index& position, const Node* guard) {
  const auto [uniform, varying] = SplitByLanes(position);
  LaneAccess access{type, EmitAddress(array, uniform)};
  if (varying.is_constant()) return access;
  access.lanes = lanes_;
  access.active = position.variables() & Only(kLaneVariable) ? lanes_ : partial_lanes_;
  access.is_tiny = program_.arrays[array].bytes() <= kTinyArrayBytes;
  if (guard) access.mask = EmitVector(guard);
  if (varying.is_affine()) {
    access.stride = varying.terms()[0].coefficient;
  } else {
    access.offsets = EmitInteger(varying, BitsFor(varying.range()));
  }
  return access;
}

llvm::Value* NodeEmitter::WithinBounds(ArrayId array, const LaneAccess& access) {
  const int64_t width = ByteWidth(access.type), reach = std::abs(access.stride) * (access.active - 1) * width;
  const int64_t span = reach + width, lead = access.stride < 0 ? reach : 0;
  const int64_t last = program_.arrays[array].bytes() - span;
  const auto clamp = [&](llvm::Value* offset, int64_t low, int64_t high) {
    offset = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, offset, builder_.getInt64(low));
    return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, offset, builder_.getInt64(high));
  };
  llvm::Value* const base = address_(array);
  llvm::Value* const start = builder_.CreateSub(
      builder_.CreatePtrDiff(builder_.getInt8Ty(), access.address, base), builder_.getInt64(lead));
  LlvmValues address = {access.address};
  flow_.If(builder_.CreateICmpUGT(start, builder_.getInt64(last)), address, [&] {
    llvm::Value* const nearest = clamp(start, 0, last);
    llvm::Value* const copy = builder_.CreatePtrAdd(flow_.Scratch(3 * span), builder_.getInt64(span));
    builder_.CreateMemCpyInline(copy, {}, builder_.CreatePtrAdd(base, nearest), {}, builder_.getInt64(span));
    llvm::Value* const overhang = clamp(builder_.CreateSub(start, nearest), -span, span);
    address[0] = builder_.CreatePtrAdd(copy, builder_.CreateAdd(overhang, builder_.getInt64(lead)));
  });
  return address[0];
}

llvm::Value* NodeEmitter::ComputeGuardedVector(const Node& load) {
  const int64_t size = program_.arrays[load.array()].size, width = ByteWidth(load.type);
  LaneAccess access = Locate(load.array(), load.type, load.index, load.guard());
  const int64_t reach = std::abs(access.stride) * (access.active - 1);
  if (access.offsets || reach >= size) return EmitLoad(builder_, target_, access);

  // Masked lanes are very slow to skip in a page that is not mapped. So where they may stray far, a vector
  // that is left out as a whole is read from the start of the array; under a uniform guard it then needs no
  // mask.
  const bool is_uniform = !(load.guard()->variables & kLanes);
  const int64_t margin = lanes_ * kMaxShuffledStride;
  if (is_uniform || !load.index.range().Within(-margin, size + margin)) {
    llvm::Value* const needed = is_uniform ? Emit(load.guard()) : builder_.CreateOrReduce(access.mask);
    access.address = builder_.CreateSelect(needed, access.address,
                                           EmitAddress(load.array(), access.stride < 0 ? reach : 0));
  }
  // Where no instruction takes the mask, it would cost a branch for each lane.
  const bool has_instruction = target_.has_masked_memory_ops ||
                               (target_.element_features.x86 && target_.vector_bytes > 16 && width >= 4);
  if (is_uniform) {
    access.mask = nullptr;
  } else if (!has_instruction && !access.is_tiny && std::abs(access.stride) <= kMaxShuffledStride) {
    access.address = WithinBounds(load.array(), access);
    access.mask = nullptr;
  }
  return EmitLoad(builder_, target_, access);
}

llvm::Value* NodeEmitter::ComputeLoad(const Node& node) {
  const Array& array = program_.arrays[node.array()];
  if (!node.guard() || node.index.range().Within(0, array.size - 1)) {
    llvm::Value* const value =
        EmitLoad(builder_, target_, Locate(node.array(), node.type, node.index, nullptr));
    return Splat(builder_, value, node.variables & kLanes ? lanes_ : 1);
  }
  if (node.index.variables() & kLanes) return ComputeGuardedVector(node);
  // One element is cheaper to load from somewhere valid than to branch around.
  const Range range = node.index.range();
  const int bits = BitsOf(0, {range.low, std::max(range.high, array.size)});
  llvm::Value* const position =
      builder_.CreateZExt(builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, EmitInteger(node.index, bits),
                                                         builder_.getIntN(bits, array.size - 1)),
                          builder_.getInt64Ty());
  llvm::Value* const address = builder_.CreatePtrAdd(
      address_(node.array()), builder_.CreateMul(position, builder_.getInt64(ByteWidth(array.type))));
  return Splat(builder_, EmitLoad(builder_, target_, {node.type, address}),
               node.variables & kLanes ? lanes_ : 1);
}

void NodeEmitter::EmitStore(const Store& store, llvm::Value* value) {
  const bool masks = store.guard && (store.guard->variables & kLanes);
  const LaneAccess access =
      Locate(store.array, store.value->type, store.position, masks ? store.guard : nullptr);
  const auto emit = [&] { kiln::EmitStore(builder_, target_, access, Splat(builder_, value, access.lanes)); };
  if (!store.guard || masks) return emit();
  LlvmValues none;
  flow_.If(Emit(store.guard), none, emit);
}

LlvmValues NodeEmitter::Combine(const Combiner& combiner, const LlvmValues& first, const LlvmValues& second) {
  const auto count = static_cast<int64_t>(first.size());
  absl::flat_hash_map<const Node*, llvm::Value*> values;
  ForEachNode(combiner.results, [&](const Node* node) {
    absl::InlinedVector<llvm::Value*, 3> operands;
    for (const Node* operand : node->operands) operands.push_back(values.at(operand));
    llvm::Value*& value = values[node];
    if (node->kind == Kind::kArgument) {
      value = node->number < count ? first[node->number] : second[node->number - count];
    }
    if (node->kind == Kind::kConstant) {
      value = ElementConstant(builder_.getContext(), node->literal(), LanesOf(first[0]));
    }
    if (node->kind == Kind::kElementwise) value = Apply(*node, operands);
  });
  LlvmValues results;
  for (const Node* result : combiner.results) results.push_back(values.at(result));
  return results;
}

LlvmValues NodeEmitter::Merge(const Combiner& combiner, const LlvmValues& first, const LlvmValues& second) {
  CHECK(!combiner.merges.empty());
  return Combine({.results = combiner.merges}, first, second);
}

LlvmValues NodeEmitter::MergeLanes(const Combiner& combiner, LlvmValues vectors) {
  for (int half = LanesOf(vectors[0]) / 2; half > 0; half /= 2) {
    // Vectors narrower than the smallest register would only be widened again.
    const int lanes = std::max(half, std::min(4, LanesOf(vectors[0])));
    LlvmValues low, high;
    for (llvm::Value* vector : vectors) {
      low.push_back(Shuffle(builder_, vector, nullptr, lanes, [](int lane) { return lane; }));
      high.push_back(Shuffle(builder_, vector, nullptr, lanes, [&](int lane) { return lane ^ half; }));
    }
    vectors = Merge(combiner, low, high);
  }
  for (llvm::Value*& vector : vectors) vector = ExtractLane(builder_, vector, 0);
  return vectors;
}

}  // namespace kiln
