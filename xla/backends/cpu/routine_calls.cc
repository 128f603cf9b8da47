#include "xla/backends/cpu/routine_calls.h"

#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "llvm/IR/Module.h"
#include "xla/kernel/transforms.h"

namespace kiln::cpu {
namespace {

void Call(llvm::IRBuilder<>& builder, const char* routine, llvm::ArrayRef<llvm::Value*> arguments) {
  std::vector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  builder.CreateCall(
      module.getOrInsertFunction(routine, llvm::FunctionType::get(builder.getVoidTy(), types, false)),
      arguments);
}

// Emits the loops that a routine does not take, around a call that starts the others from zero.
class CallSite {
 public:
  CallSite(const TileContext& context, const Stage& stage, VariableSet taken)
      : context_(context), stage_(stage), nodes_(context.NewNodeEmitter(1)), taken_(taken) {}

  void Emit(absl::FunctionRef<void()> call, int loop = 0) {
    if (loop == stage_.loop_count()) return call();
    if (taken_ & Only(loop)) return Emit(call, loop + 1);
    LlvmValues none;
    context_.flow->Loop(Extent(loop), 1, none, [&](llvm::Value* counter) {
      nodes_.With(loop, counter, [&] { Emit(call, loop + 1); });
    });
  }

  llvm::Value* Extent(int loop) const {
    return context_.ByTile(stage_.loops[loop], stage_.loops[loop].extent, stage_.loops[loop].last_extent);
  }

  llvm::Value* Address(ArrayId array, Index position) {
    for (VariableSet rest = taken_; rest; rest &= rest - 1) {
      position = position.Without(std::countr_zero(rest));
    }
    return nodes_.EmitAddress(array, position);
  }

 private:
  const TileContext& context_;
  const Stage& stage_;
  NodeEmitter nodes_;
  VariableSet taken_;
};

void Simplify(Stage& stage, NodeGraph& graph, const Node* load) {
  SortLoops(stage, graph, stage.stores[0].position, load->index);
  CollapseLoops(stage, graph);
}

}  // namespace

std::optional<ProductNest::Types> ProductTypes(ElementType operands, ElementType result) {
  if (operands == ElementType::kF32 && result == operands) return ProductNest::kF32;
  if (operands == ElementType::kF64 && result == operands) return ProductNest::kF64;
  if (operands == ElementType::kBF16 && result == ElementType::kF32) return ProductNest::kBF16ToF32;
  if (operands == ElementType::kS8 && result == ElementType::kS32) return ProductNest::kS8ToS32;
  return std::nullopt;
}

void EmitProduct(const TileContext& context, Stage stage) {
  Simplify(stage, context.program->graph, OperandsOf(stage).rhs);
  const auto [lhs, rhs] = OperandsOf(stage);
  const Store& store = stage.stores[0];
  const int column = stage.MinorLoop();

  // Innermost loops first, since it is outer ones that may be left over.
  std::vector<int> batch, rows, depth;
  VariableSet taken = Only(column);
  for (int loop = stage.loop_count() - 1; loop >= 0; --loop) {
    std::vector<int>& nest = stage.loops[loop].kind == Loop::Kind::kCombined ? depth
                             : rhs->variables & Only(loop)                   ? batch
                                                                             : rows;
    if (loop == column || nest.size() == ProductNest::kMaxLoops) continue;
    nest.insert(nest.begin(), loop);
    taken |= Only(loop);
  }

  ProductNest nest{*ProductTypes(lhs->type, store.value->type)};
  std::vector<std::pair<ptrdiff_t, int>> ragged;  // Where in the nest an extent is, and whose.
  const auto describe = [&](int loop, StridedLoop& entry) {
    entry = {stage.loops[loop].extent, lhs->index.Stride(loop), rhs->index.Stride(loop),
             store.position.Stride(loop)};
    const ptrdiff_t offset = reinterpret_cast<char*>(&entry.extent) - reinterpret_cast<char*>(&nest);
    if (stage.loops[loop].ragged_axis >= 0) ragged.emplace_back(offset, loop);
  };
  const auto describe_all = [&](const std::vector<int>& loops, StridedLoop* entries) {
    entries[0] = {1};
    for (size_t i = 0; i < loops.size(); ++i) describe(loops[i], entries[i]);
    return std::max<int64_t>(std::ssize(loops), 1);
  };
  nest.batch_count = describe_all(batch, nest.batch);
  nest.row_count = describe_all(rows, nest.row);
  nest.depth_count = describe_all(depth, nest.depth);
  describe(column, nest.column);

  llvm::IRBuilder<>& builder = context.flow->builder();
  llvm::Function& function = *builder.GetInsertBlock()->getParent();
  const llvm::ArrayRef words(reinterpret_cast<const uint64_t*>(&nest), sizeof(nest) / sizeof(uint64_t));
  llvm::Constant* const contents = llvm::ConstantDataArray::get(builder.getContext(), words);
  llvm::Value* description = new llvm::GlobalVariable(*function.getParent(), contents->getType(), true,
                                                      llvm::GlobalValue::PrivateLinkage, contents);
  CallSite site(context, stage, taken);
  if (!ragged.empty()) {
    llvm::Value* const copy = llvm::IRBuilder<>(&function.getEntryBlock(), function.getEntryBlock().begin())
                                  .CreateAlloca(contents->getType());
    builder.CreateMemCpy(copy, llvm::Align(8), std::exchange(description, copy), llvm::Align(8),
                         sizeof(nest));
    for (const auto& [offset, loop] : ragged) {
      builder.CreateStore(site.Extent(loop), builder.CreatePtrAdd(copy, builder.getInt64(offset)));
    }
  }
  site.Emit([&] {
    Call(builder, "kiln_product",
         {description, site.Address(lhs->array(), lhs->index), site.Address(rhs->array(), rhs->index),
          site.Address(store.array, store.position)});
  });
}

void EmitTranspose(const TileContext& context, Stage stage) {
  Simplify(stage, context.program->graph, stage.stores[0].value);
  const Store& store = stage.stores[0];
  const Node* load = store.value;
  const int row = stage.MinorLoop();
  int column = 0;
  while (load->index.Stride(column) != 1) ++column;
  llvm::IRBuilder<>& builder = context.flow->builder();
  CallSite site(context, stage, Only(row) | Only(column));
  site.Emit([&] {
    Call(builder, "kiln_transpose",
         {builder.getInt64(ByteWidth(load->type)), site.Extent(row), site.Extent(column),
          site.Address(load->array(), load->index), builder.getInt64(load->index.Stride(row)),
          site.Address(store.array, store.position), builder.getInt64(store.position.Stride(column))});
  });
}

}  // namespace kiln::cpu
