#include "xla/kernel/bits.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace kiln {
namespace {

// A bf16 is the upper half of its f32, and an fp4 has no NaN.
bool MayLoseBits(ElementType type) {
  return IsNarrowFloat(type) && type != ElementType::kBF16 && BitWidth(type) >= 8;
}

class BitMover {
 public:
  BitMover(NodeGraph& graph, ElementType type)
      : graph_(graph), bits_(BitWidth(type) == 8 ? ElementType::kU8 : ElementType::kU16) {}

  // Null if the value is computed, and so has no bits to keep.
  const Node* Move(const Node* node) {
    if (const auto found = moved_.find(node); found != moved_.end()) return found->second;
    const Node* bits = nullptr;
    if (node->kind == Node::Kind::kLoad) {
      bits = graph_.Load(node->array(), bits_, node->index, node->guard());
    } else if (node->kind == Node::Kind::kConstant && std::isnan(DecodeFloat(node->type, node->number))) {
      bits = Cast(node);
    } else if (node->Is(Opcode::kBitcastConvert)) {
      bits = Cast(node->operands[0]);
    } else if (node->Is(Opcode::kSelect)) {
      const Node *on_true = Move(node->operands[1]), *on_false = Move(node->operands[2]);
      if (on_true || on_false) {
        if (!on_true) on_true = Cast(node->operands[1]);
        if (!on_false) on_false = Cast(node->operands[2]);
        bits = graph_.Select(node->operands[0], on_true, on_false);
      }
    }
    return moved_[node] = bits;
  }

 private:
  const Node* Cast(const Node* node) {
    if (node->kind == Node::Kind::kConstant) return graph_.Integer(bits_, node->number);
    return node->type == bits_ ? node : graph_.Elementwise(Opcode::kBitcastConvert, bits_, {node});
  }

  NodeGraph& graph_;
  const ElementType bits_;
  absl::flat_hash_map<const Node*, const Node*> moved_;
};

}  // namespace

const Node* KeepingBits(NodeGraph& graph, const Node* node) {
  const Node* bits = MayLoseBits(node->type) ? BitMover(graph, node->type).Move(node) : nullptr;
  return bits ? bits : node;
}

void KeepStoredBits(Stage& stage, NodeGraph& graph) {
  if (stage.kind != Stage::Kind::kMap) return;
  for (Store& store : stage.stores) {
    if (!MayLoseBits(store.value->type)) continue;
    // An atomic update must see the old element as one value.
    const auto reads_target = [&](const Access& access) {
      return access.load && access.array == store.array;
    };
    if (stage.LoopsOfKind(Loop::Kind::kSequential) && std::ranges::any_of(AccessesOf(stage), reads_target)) {
      continue;
    }
    store.value = KeepingBits(graph, store.value);
  }
}

}  // namespace kiln
