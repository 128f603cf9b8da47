#include "xla/codegen/testing/element_kernel.h"

#include <xmmintrin.h>

#include <algorithm>
#include <cmath>

#include "absl/log/check.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "xla/base/arithmetic.h"
#include "xla/codegen/elements.h"

namespace kiln {
namespace {

// Loads and stores of `lanes` elements in register form.
struct Access {
  llvm::IRBuilder<>& builder;
  const ElementFeatures& features;
  int lanes;
  llvm::Value* position;

  llvm::Value* Address(ElementType type, llvm::Value* buffer) const {
    return builder.CreateGEP(llvm::ArrayType::get(builder.getInt8Ty(), ByteWidth(type)), buffer, position);
  }

  llvm::Value* Load(ElementType type, llvm::Value* buffer) const {
    llvm::Type* stored_type = MemoryType(builder.getContext(), type, IsComplex(type) ? 2 * lanes : lanes);
    llvm::Value* stored = builder.CreateAlignedLoad(stored_type, Address(type, buffer), llvm::Align(1));
    if (!IsComplex(type)) return FromMemory(builder, features, type, stored);
    llvm::Value* parts = llvm::PoisonValue::get(RegisterType(builder.getContext(), type, lanes));
    for (unsigned i = 0; i < 2; ++i) {
      llvm::Value* part = lanes == 1
                              ? builder.CreateExtractElement(stored, i)
                              : builder.CreateShuffleVector(stored, llvm::createStrideMask(i, 2, lanes));
      parts = builder.CreateInsertValue(parts, part, i);
    }
    return parts;
  }

  void Store(ElementType type, llvm::Value* buffer, llvm::Value* value) const {
    if (!IsComplex(type)) {
      value = ToMemory(builder, features, type, value);
    } else if (lanes > 1) {
      value = builder.CreateShuffleVector(builder.CreateExtractValue(value, 0),
                                          builder.CreateExtractValue(value, 1),
                                          llvm::createInterleaveMask(lanes, 2));
    }
    builder.CreateAlignedStore(value, Address(type, buffer), llvm::Align(1));
  }
};

// A copy with `count` elements: the first ones, or all and then zeros.
Literal Resized(const Literal& literal, int64_t count) {
  if (literal.shape().element_count() == count) return literal;
  Literal resized(Shape{literal.shape().type, {count}});
  std::copy_n(literal.bytes().begin(), std::min(literal.bytes().size(), resized.bytes().size()),
              resized.mutable_data());
  return resized;
}

}  // namespace

Target CappedTarget(std::string max_isa) { return HostTarget({.cpu_max_isa = std::move(max_isa)}).value(); }

std::vector<Target> TestTargets() {
  std::vector<Target> targets = {CappedTarget(""), CappedTarget("AVX2"), CappedTarget("SSE4_2"),
                                 CappedTarget("AVX2")};
  ElementFeatures& portable = targets.back().element_features;
  portable = {.fused_multiply_add = portable.fused_multiply_add,
              .half_conversions = portable.half_conversions};
  return targets;
}

Literal Array(ElementType type, absl::Span<const double> values) {
  Literal array(Shape{type, {std::ssize(values)}});
  for (int64_t i = 0; i < values.size(); ++i) array.SetDouble(i, values[i]);
  return array;
}

std::optional<int64_t> FirstDifference(const Literal& a, const Literal& b) {
  const ElementType type = ComponentType(a.shape().type);
  const int parts = IsComplex(a.shape().type) ? 2 : 1;
  const Shape shape = {type, {a.shape().element_count() * parts}};
  const Literal x(shape, a.bytes()), y(shape, b.bytes());
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    if (x.GetBits(i) != y.GetBits(i) && !(std::isnan(x.GetDouble(i)) && std::isnan(y.GetDouble(i)))) {
      return i / parts;
    }
  }
  return std::nullopt;
}

std::string CompileElementLoop(const Target& target, int lanes, const ElementOperation& operation,
                               CodeForm form) {
  llvm::LLVMContext context;
  llvm::Module module("elements", context);
  llvm::IRBuilder<> builder(context);
  auto* type =
      llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), builder.getInt64Ty()}, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "kernel", module);
  auto* entry = llvm::BasicBlock::Create(context, "", function);
  auto* loop = llvm::BasicBlock::Create(context, "", function);
  auto* done = llvm::BasicBlock::Create(context, "", function);

  builder.SetInsertPoint(entry);
  const int input_count = operation.operand_types.size() - operation.constant.has_value();
  std::vector<llvm::Value*> buffers;
  for (int i = 0; i <= input_count; ++i) {
    buffers.push_back(builder.CreateLoad(
        builder.getPtrTy(), builder.CreateConstGEP1_64(builder.getPtrTy(), function->getArg(0), i)));
  }
  builder.CreateBr(loop);

  builder.SetInsertPoint(loop);
  llvm::PHINode* position = builder.CreatePHI(builder.getInt64Ty(), 2);
  const Access access = {builder, target.element_features, lanes, position};
  std::vector<llvm::Value*> operands;
  for (int i = 0; i < input_count; ++i) {
    operands.push_back(access.Load(operation.operand_types[i], buffers[i]));
  }
  if (operation.constant) operands.push_back(ElementConstant(context, *operation.constant, lanes));
  access.Store(operation.result_type, buffers.back(),
               EmitElementwise(builder, target.element_features, operation.opcode, operation.attributes,
                               operation.operand_types.back(), operation.result_type, operands));
  llvm::Value* next = builder.CreateAdd(position, builder.getInt64(lanes));
  position->addIncoming(builder.getInt64(0), entry);
  position->addIncoming(next, builder.GetInsertBlock());
  builder.CreateCondBr(builder.CreateICmpSLT(next, function->getArg(1)), loop, done);

  builder.SetInsertPoint(done);
  builder.CreateRetVoid();
  CHECK(!llvm::verifyModule(module, &llvm::errs()))
      << operation.opcode << " of " << operation.operand_types.back();
  return EmitMachineCode(module, target, form).value();
}

ElementKernel::ElementKernel(const Target& target, int lanes, const ElementOperation& operation)
    : lanes_(lanes),
      result_type_(operation.result_type),
      flushes_denormals_(target.element_features.flushes_denormals),
      code_(LoadedCode::Load({CompileElementLoop(target, lanes, operation, CodeForm::kObject)}).value()) {}

Literal ElementKernel::operator()(absl::Span<const Literal> operands) const {
  const int64_t count = operands.front().shape().element_count();
  const int64_t padded_count = RoundUp(count, lanes_);
  std::vector<Literal> arrays;
  for (const Literal& operand : operands) arrays.push_back(Resized(operand, padded_count));
  arrays.emplace_back(Shape{result_type_, {padded_count}});
  std::vector<void*> buffers;
  for (Literal& array : arrays) buffers.push_back(array.mutable_data());

  constexpr unsigned kFlushInputsAndOutputs = 0x8040;
  const auto kernel = reinterpret_cast<void (*)(void* const*, int64_t)>(code_->Find("kernel").value());
  const unsigned control = _mm_getcsr();
  if (flushes_denormals_) _mm_setcsr(control | kFlushInputsAndOutputs);
  kernel(buffers.data(), padded_count);
  _mm_setcsr(control);
  return Resized(arrays.back(), count);
}

}  // namespace kiln
