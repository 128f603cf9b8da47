#include "xla/codegen/math/expression.h"

#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/xxhash.h"

namespace kiln::math {
namespace {

using llvm::CmpInst;
using llvm::Instruction;

void Unify(Expr& a, Expr& b) {
  if (!a.has_type()) a = b.Like(a);
  b = a.Like(b);
}

template <typename Operation>
Operation ByKind(Expr x, Operation if_float, Operation if_signed, Operation if_unsigned) {
  return x.is_float() ? if_float : x.is_unsigned() ? if_unsigned : if_signed;
}

Expr Binary(Expr a, Expr b, Instruction::BinaryOps if_float, Instruction::BinaryOps if_signed,
            Instruction::BinaryOps if_unsigned) {
  Unify(a, b);
  return a.With(a.builder().CreateBinOp(ByKind(a, if_float, if_signed, if_unsigned), a.value(), b.value()));
}

Expr Binary(Expr a, Expr b, Instruction::BinaryOps if_float, Instruction::BinaryOps if_integer) {
  return Binary(a, b, if_float, if_integer, if_integer);
}

Expr Binary(Expr a, Expr b, Instruction::BinaryOps operation) { return Binary(a, b, operation, operation); }

Expr Compare(Expr a, Expr b, CmpInst::Predicate if_float, CmpInst::Predicate if_signed,
             CmpInst::Predicate if_unsigned) {
  Unify(a, b);
  const CmpInst::Predicate predicate = ByKind(a, if_float, if_signed, if_unsigned);
  return a.With(a.builder().CreateCmp(predicate, a.value(), b.value())).AsUnsigned();
}

// Calls an intrinsic that is overloaded on the type of its first operand.
Expr Call(llvm::Intrinsic::ID intrinsic, Expr first, llvm::ArrayRef<llvm::Value*> others = {}) {
  llvm::SmallVector<llvm::Value*, 3> operands = {first.value()};
  operands.append(others.begin(), others.end());
  return first.With(first.builder().CreateIntrinsic(intrinsic, {first.type()}, operands));
}

llvm::Type* FloatType(Expr x, int width) {
  return x.type()->getWithNewType(width == 64 ? x.builder().getDoubleTy() : x.builder().getFloatTy());
}

llvm::Type* IntegerType(Expr x, int width) { return x.type()->getWithNewType(x.builder().getIntNTy(width)); }

llvm::Value* AnyLane(Expr condition) {
  if (condition.lanes() == 1) return condition.value();
  llvm::IRBuilderBase& builder = condition.builder();
  return builder.CreateIsNotNull(
      builder.CreateBitCast(condition.value(), builder.getIntNTy(condition.lanes())));
}

llvm::BasicBlock* NextBlock(llvm::IRBuilderBase& builder) {
  llvm::BasicBlock* current = builder.GetInsertBlock();
  return llvm::BasicBlock::Create(builder.getContext(), "", current->getParent(), current->getNextNode());
}

llvm::PHINode* Phi(Expr incoming, llvm::BasicBlock* from) {
  llvm::PHINode* phi = incoming.builder().CreatePHI(incoming.type(), 2);
  phi->addIncoming(incoming.value(), from);
  return phi;
}

// Named after its contents, so that a module holds each table once.
llvm::Constant* GlobalTable(llvm::Module& module, absl::Span<const double> table, int width) {
  const llvm::SmallVector<float, 0> singles(table.begin(), table.end());
  const llvm::ArrayRef<double> doubles(table.data(), table.size());
  // For a table of zeros, LLVM makes a constant of another class, which has no bytes to hash.
  llvm::Constant* const contents = width == 64 ? llvm::ConstantDataArray::get(module.getContext(), doubles)
                                               : llvm::ConstantDataArray::get(module.getContext(), singles);
  const llvm::StringRef bytes(reinterpret_cast<const char*>(table.data()), table.size() * sizeof(double));
  const std::string name = absl::StrCat("table_f", width, "_", llvm::xxh3_64bits(bytes));
  if (llvm::GlobalVariable* existing = module.getNamedGlobal(name)) return existing;
  return new llvm::GlobalVariable(module, contents->getType(), /*isConstant=*/true,
                                  llvm::GlobalValue::PrivateLinkage, contents, name);
}

}  // namespace

llvm::Type* Expr::type() const { return value_->getType(); }
int Expr::width() const { return type()->getScalarSizeInBits(); }
bool Expr::is_float() const { return type()->isFPOrFPVectorTy(); }

int Expr::lanes() const {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type());
  return vector == nullptr ? 1 : vector->getNumElements();
}

std::optional<double> Expr::real_constant() const {
  const llvm::APFloat* number;
  if (!llvm::PatternMatch::match(value_, llvm::PatternMatch::m_APFloat(number))) return std::nullopt;
  return number->convertToDouble();
}

std::optional<int64_t> Expr::integer_constant() const {
  const llvm::APInt* number;
  if (!llvm::PatternMatch::match(value_, llvm::PatternMatch::m_APInt(number))) return std::nullopt;
  return is_unsigned_ ? number->getZExtValue() : number->getSExtValue();
}

Expr Expr::Like(Expr other) const {
  if (other.has_type()) return other;
  if (is_float()) return With(llvm::ConstantFP::get(type(), other.real_));
  return With(llvm::ConstantInt::get(type(), llvm::APInt(64, other.integer_).trunc(width())));
}

Expr operator+(Expr a, Expr b) { return Binary(a, b, Instruction::FAdd, Instruction::Add); }
Expr operator-(Expr a, Expr b) { return Binary(a, b, Instruction::FSub, Instruction::Sub); }
Expr operator*(Expr a, Expr b) { return Binary(a, b, Instruction::FMul, Instruction::Mul); }
Expr operator/(Expr a, Expr b) {
  return Binary(a, b, Instruction::FDiv, Instruction::SDiv, Instruction::UDiv);
}
Expr operator%(Expr a, Expr b) {
  return Binary(a, b, Instruction::FRem, Instruction::SRem, Instruction::URem);
}
Expr operator<<(Expr a, Expr b) { return Binary(a, b, Instruction::Shl); }
Expr operator>>(Expr a, Expr b) {
  return Binary(a, b, a.is_unsigned() ? Instruction::LShr : Instruction::AShr);
}
Expr operator&(Expr a, Expr b) { return Binary(a, b, Instruction::And); }
Expr operator|(Expr a, Expr b) { return Binary(a, b, Instruction::Or); }
Expr operator^(Expr a, Expr b) { return Binary(a, b, Instruction::Xor); }
Expr operator-(Expr a) { return a.is_float() ? a.With(a.builder().CreateFNeg(a.value())) : 0 - a; }
Expr operator~(Expr a) { return a ^ -1; }

Expr operator==(Expr a, Expr b) {
  return Compare(a, b, CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
}
Expr operator!=(Expr a, Expr b) {
  return Compare(a, b, CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
}
Expr operator<(Expr a, Expr b) {
  return Compare(a, b, CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
}
Expr operator<=(Expr a, Expr b) {
  return Compare(a, b, CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
}

Expr Select(Expr condition, Expr if_true, Expr if_false) {
  Unify(if_true, if_false);
  if (const std::optional<int64_t> known = condition.integer_constant()) return *known ? if_true : if_false;
  return if_true.With(condition.builder().CreateSelect(condition.value(), if_true.value(), if_false.value()));
}

Expr AtLeast(Expr x, Expr limit) {
  Unify(x, limit);
  if (x.is_float()) return Select(x < limit, limit, x);
  return Call(x.is_unsigned() ? llvm::Intrinsic::umax : llvm::Intrinsic::smax, x, limit.value());
}

Expr AtMost(Expr x, Expr limit) {
  Unify(x, limit);
  if (x.is_float()) return Select(limit < x, limit, x);
  return Call(x.is_unsigned() ? llvm::Intrinsic::umin : llvm::Intrinsic::smin, x, limit.value());
}

Expr Abs(Expr x) {
  if (!x.is_float()) return x.is_unsigned() ? x : Call(llvm::Intrinsic::abs, x, x.builder().getFalse());
  if (const std::optional<double> known = x.real_constant()) return x.Like(std::abs(*known));
  return Call(llvm::Intrinsic::fabs, x);
}

Expr MultiplyAdd(Expr a, Expr b, Expr c) {
  Unify(a, b);
  if (!a.features().fused_multiply_add) return a * b + c;
  return Call(llvm::Intrinsic::fma, a, {b.value(), a.Like(c).value()});
}

Expr CopySign(Expr magnitude, Expr sign) {
  return Call(llvm::Intrinsic::copysign, sign.Like(magnitude), sign.value());
}

Expr Sqrt(Expr x) { return Call(llvm::Intrinsic::sqrt, x); }
Expr Floor(Expr x) { return Call(llvm::Intrinsic::floor, x); }
Expr Ceil(Expr x) { return Call(llvm::Intrinsic::ceil, x); }
Expr Truncate(Expr x) { return Call(llvm::Intrinsic::trunc, x); }
Expr RoundToEven(Expr x) { return Call(llvm::Intrinsic::roundeven, x); }
Expr EitherIsNan(Expr a, Expr b) {
  return a.With(a.builder().CreateFCmpUNO(a.value(), b.value())).AsUnsigned();
}

Expr PopulationCount(Expr x) { return Call(llvm::Intrinsic::ctpop, x); }
Expr CountLeadingZeros(Expr x) { return Call(llvm::Intrinsic::ctlz, x, x.builder().getFalse()); }

Expr ToFloat(Expr x, int width) {
  const Instruction::CastOps resize = width > x.width() ? Instruction::FPExt : Instruction::FPTrunc;
  const Instruction::CastOps cast = ByKind(x, resize, Instruction::SIToFP, Instruction::UIToFP);
  return x.With(x.builder().CreateCast(cast, x.value(), FloatType(x, width)));
}

Expr ToInteger(Expr x, int width, bool is_unsigned) {
  llvm::Type* type = IntegerType(x, width);
  const Instruction::CastOps from_float = is_unsigned ? Instruction::FPToUI : Instruction::FPToSI;
  llvm::Value* result = x.is_float() ? x.builder().CreateCast(from_float, x.value(), type)
                                     : x.builder().CreateIntCast(x.value(), type, !x.is_unsigned());
  return x.With(result).AsUnsigned(is_unsigned);
}

Expr Bits(Expr x) {
  return x.With(x.builder().CreateBitCast(x.value(), IntegerType(x, x.width()))).AsUnsigned(false);
}

Expr FloatFromBits(Expr bits) {
  return bits.With(bits.builder().CreateBitCast(bits.value(), FloatType(bits, bits.width())));
}

Expr Index(Expr peer, int64_t number) { return peer.With(peer.builder().getInt64(number)); }

Expr Broadcast(Expr scalar, Expr like) {
  if (like.lanes() == 1) return scalar;
  return scalar.With(scalar.builder().CreateVectorSplat(like.lanes(), scalar.value()));
}

Expr LoadEntry(absl::Span<const double> table, int width, Expr index) {
  llvm::IRBuilderBase& builder = index.builder();
  llvm::Constant* base = GlobalTable(*builder.GetInsertBlock()->getModule(), table, width);
  llvm::Type* type = FloatType(index, width);
  llvm::Value* address = builder.CreateInBoundsGEP(type->getScalarType(), base, index.value());
  const llvm::Align alignment(width / 8);
  if (index.lanes() == 1) return index.With(builder.CreateAlignedLoad(type, address, alignment));
  return index.With(builder.CreateMaskedGather(type, address, alignment));
}

Exprs Rarely(Expr condition, const Exprs& usual, absl::FunctionRef<Exprs()> rare) {
  if (condition.integer_constant() == 0) return usual;
  llvm::IRBuilderBase& builder = condition.builder();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* after = NextBlock(builder);
  // At the end of the function, out of the way of the hot code.
  llvm::BasicBlock* detour = llvm::BasicBlock::Create(builder.getContext(), "", before->getParent());
  builder.CreateCondBr(AnyLane(condition), detour, after,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());

  builder.SetInsertPoint(detour);
  Exprs results = rare();
  if (condition.lanes() > 1) {
    for (int i = 0; i < usual.size(); ++i) results[i] = Select(condition, results[i], usual[i]);
  }
  detour = builder.CreateBr(after)->getParent();

  builder.SetInsertPoint(after);
  for (int i = 0; i < usual.size(); ++i) {
    llvm::PHINode* phi = Phi(usual[i], before);
    phi->addIncoming(results[i].value(), detour);
    results[i] = usual[i].With(phi);
  }
  return results;
}

Exprs Outlined(std::string_view name, Expr x, absl::FunctionRef<Exprs(Expr)> body) {
  llvm::IRBuilderBase& builder = x.builder();
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  const std::string symbol = absl::StrCat(name, "_", x.lanes(), "x", x.width());
  if (module.getFunction(symbol) == nullptr) {
    const llvm::IRBuilderBase::InsertPointGuard guard(builder);
    // The function's type is known only once its body has been emitted, so that starts out in a draft.
    const auto create = [&](llvm::Type* result) {
      return llvm::Function::Create(llvm::FunctionType::get(result, x.type(), /*isVarArg=*/false),
                                    llvm::Function::InternalLinkage, "", module);
    };
    llvm::Function* draft = create(builder.getVoidTy());
    builder.SetInsertPoint(llvm::BasicBlock::Create(builder.getContext(), "", draft));
    llvm::SmallVector<llvm::Value*> results;
    llvm::SmallVector<llvm::Type*> types;
    for (const Expr& result : body(x.With(draft->getArg(0)))) {
      results.push_back(result.value());
      types.push_back(result.type());
    }
    llvm::Function* function = create(llvm::StructType::get(builder.getContext(), types));
    function->setName(symbol);
    function->setDoesNotRecurse();  // Or an AMD kernel that calls it asks for a stack of unknown size.
    function->splice(function->end(), draft);
    draft->getArg(0)->replaceAllUsesWith(function->getArg(0));
    draft->eraseFromParent();
    builder.CreateAggregateRet(results.data(), results.size());
  }
  llvm::Value* call = builder.CreateCall(module.getFunction(symbol), x.value());
  Exprs results;
  for (unsigned i = 0; i < call->getType()->getStructNumElements(); ++i) {
    results.push_back(x.With(builder.CreateExtractValue(call, i)));
  }
  return results;
}

Expr CallLibrary(std::string_view name, Expr a, Expr b) {
  llvm::Module& module = *a.builder().GetInsertBlock()->getModule();
  llvm::CallInst* call = a.builder().CreateCall(
      module.getOrInsertFunction(name, a.type(), a.type(), a.type()), {a.value(), b.value()});
  call->addFnAttr(llvm::Attribute::NoBuiltin);  // LLVM would turn some calls into others.
  call->setDoesNotAccessMemory();
  return a.With(call);
}

Exprs Iterate(const Exprs& initial, absl::FunctionRef<Iteration(const Exprs&)> step) {
  llvm::IRBuilderBase& builder = initial.front().builder();
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* body = NextBlock(builder);
  builder.CreateBr(body);

  builder.SetInsertPoint(body);
  Exprs state;
  for (const Expr& value : initial) state.push_back(value.With(Phi(value, before)));
  const Iteration next = step(state);
  for (int i = 0; i < state.size(); ++i) {
    llvm::cast<llvm::PHINode>(state[i].value())->addIncoming(next.state[i].value(), builder.GetInsertBlock());
  }
  llvm::BasicBlock* after = NextBlock(builder);
  builder.CreateCondBr(AnyLane(next.more), body, after);
  builder.SetInsertPoint(after);
  return next.state;
}

}  // namespace kiln::math
