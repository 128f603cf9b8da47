#include "xla/backends/gpu/atomic_update.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "xla/backends/gpu/lanes.h"
#include "xla/codegen/elements.h"

namespace kiln::gpu {
namespace {

using Operation = llvm::AtomicRMWInst::BinOp;

constexpr llvm::AtomicOrdering kRelaxed = llvm::AtomicOrdering::Monotonic;

// The instruction that does the update, to each part of a complex element.
std::optional<Operation> InstructionOf(const Combiner& function) {
  const ElementType type = ComponentType(function.results[0]->type);
  if (BitWidth(type) < 32) return std::nullopt;
  if (function.Is(Opcode::kAdd)) return IsFloat(type) ? Operation::FAdd : Operation::Add;
  if (IsFloat(type)) return std::nullopt;
  const bool is_signed = KindOf(type) == ElementKind::kSigned;
  if (function.Is(Opcode::kMaximum)) return is_signed ? Operation::Max : Operation::UMax;
  if (function.Is(Opcode::kMinimum)) return is_signed ? Operation::Min : Operation::UMin;
  if (function.Is(Opcode::kAnd)) return Operation::And;
  if (function.Is(Opcode::kOr)) return Operation::Or;
  if (function.Is(Opcode::kXor)) return Operation::Xor;
  return std::nullopt;
}

void EmitInstructions(Operation operation, llvm::Value* address, llvm::Value* operand,
                      llvm::IRBuilder<>& builder, llvm::SyncScope::ID scope) {
  MapParts(builder, operand, nullptr, [&](llvm::Value* part, llvm::Value*) {
    const int64_t width = part->getType()->getScalarSizeInBits() / 8;
    builder.CreateAtomicRMW(operation, address, part, llvm::Align(width), kRelaxed, scope);
    address = builder.CreatePtrAdd(address, builder.getInt64(width));
    return part;
  });
}

}  // namespace

bool AtomicUpdate::IsOrderIndependent() const {
  return !function.results.empty() && InstructionOf(function).value_or(Operation::FAdd) != Operation::FAdd;
}

std::optional<AtomicUpdate> FindAtomicUpdate(const Stage& stage, NodeGraph& graph) {
  if (stage.stores.size() != 1) return std::nullopt;
  const Store& store = stage.stores[0];
  AtomicUpdate update;
  Substitution arguments(&graph);
  absl::flat_hash_set<const Node*> dependent;
  bool reads_others = false;
  ForEachNode({store.value}, [&](const Node* node) {
    if (node->kind == Node::Kind::kLoad && node->array() == store.array) {
      reads_others |= node->index != store.position;
      arguments.Set(node, graph.Argument(0, node->type));
      dependent.insert(node);
    }
    if (std::ranges::none_of(node->operands,
                             [&](const Node* operand) { return dependent.contains(operand); }))
      return;
    dependent.insert(node);
    for (const Node* operand : node->operands) {
      if (dependent.contains(operand) || std::ranges::count(update.operands, operand) > 0) continue;
      update.operands.push_back(operand);
      arguments.Set(operand, graph.Argument(static_cast<int>(update.operands.size()), operand->type));
    }
  });
  if (dependent.contains(store.value)) update.function.results = {arguments(store.value)};
  const bool has_instruction = !update.function.results.empty() && InstructionOf(update.function);
  if (reads_others || (ByteWidth(store.value->type) > 8 && !has_instruction)) return std::nullopt;
  return update;
}

void EmitAtomicUpdate(const AtomicUpdate& update, const Store& store, NodeEmitter& nodes, ControlFlow& flow,
                      Dialect& dialect, const Target& target) {
  llvm::IRBuilder<>& builder = flow.builder();
  const ElementType type = store.value->type;
  llvm::Value* const address = nodes.EmitAddress(store.array, store.position);
  LlvmValues operands;
  for (const Node* operand : update.operands) operands.push_back(nodes.Emit(operand));
  const llvm::SyncScope::ID scope = dialect.DeviceScope();
  const llvm::Align alignment(ByteWidth(type));
  llvm::Type* const bits = builder.getIntNTy(8 * ByteWidth(type));
  const auto to_bits = [&](llvm::Value* value) {
    if (!IsComplex(type)) {
      return builder.CreateBitCast(ToMemory(builder, target.element_features, type, value), bits);
    }
    return FromWords(builder, ToWords(builder, {value}), {llvm::PoisonValue::get(bits)})[0];
  };
  const auto from_bits = [&](llvm::Value* value) {
    llvm::LLVMContext& context = builder.getContext();
    if (!IsComplex(type)) {
      return FromMemory(builder, target.element_features, type,
                        builder.CreateBitCast(value, MemoryType(context, type, 1)));
    }
    return FromWords(builder, ToWords(builder, {value}),
                     {llvm::PoisonValue::get(RegisterType(context, type, 1))})[0];
  };

  if (update.function.results.empty()) {
    return builder.CreateAlignedStore(to_bits(nodes.Emit(store.value)), address, alignment)
        ->setAtomic(kRelaxed, scope);
  }
  if (const std::optional<Operation> operation = InstructionOf(update.function)) {
    return EmitInstructions(*operation, address, operands[0], builder, scope);
  }
  llvm::LoadInst* const first = builder.CreateAlignedLoad(bits, address, alignment);
  first->setAtomic(kRelaxed, scope);
  llvm::BasicBlock *const before = builder.GetInsertBlock(), *const attempt = flow.NewBlock(),
                          *const after = flow.NewBlock();
  builder.CreateBr(attempt);
  builder.SetInsertPoint(attempt);
  llvm::PHINode* const expected = builder.CreatePHI(bits, 2);
  llvm::Value* const old = from_bits(expected);
  llvm::Value* const outcome = builder.CreateAtomicCmpXchg(
      address, expected, to_bits(nodes.Combine(update.function, {old}, operands)[0]), alignment, kRelaxed,
      kRelaxed, scope);
  expected->addIncoming(first, before);
  expected->addIncoming(builder.CreateExtractValue(outcome, 0), builder.GetInsertBlock());
  builder.CreateCondBr(builder.CreateExtractValue(outcome, 1), after, attempt);
  builder.SetInsertPoint(after);
}

}  // namespace kiln::gpu
