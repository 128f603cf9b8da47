// The IR: a module owns a tree of computations, and a computation a list of instructions.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "xla/base/shape.h"
#include "xla/hlo/attributes.h"
#include "xla/hlo/opcode.h"

namespace kiln {

struct Computation;
struct Instruction;

// Where in the user's program an instruction came from.
struct SourceLocation {
  std::string file;
  int line = 0;
  int column = 0;
  std::string operation;  // JAX's name for it: "jit(f)/dot_general".
};
using Location = std::shared_ptr<const SourceLocation>;  // Null if unknown.

// One result of an instruction.
struct Value {
  Instruction* instruction = nullptr;
  int index = 0;

  const Shape& shape() const;
  ElementType type() const { return shape().type; }
  const Dimensions& dimensions() const { return shape().dimensions; }
  Instruction* operator->() const { return instruction; }
  explicit operator bool() const { return instruction != nullptr; }

  bool operator==(const Value&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Value& value) {
    return Hash::combine(std::move(hash), value.instruction, value.index);
  }
};
using Values = absl::InlinedVector<Value, 3>;
using ValueSpan = absl::Span<const Value>;
using Shapes = absl::InlinedVector<Shape, 1>;

Shapes ShapesOf(ValueSpan values);

// Regions see only their own parameters. By opcode they are:
//   kReduce, kReduceWindow, kScan, kScatter: the combiner (accumulated..., new...) -> (accumulated...)
//   kAllReduce, kReduceScatter: the combiner of two scalars, which serves every operand
//   kSelectAndScatter: select, then scatter    kSort: the comparator (a0, b0, a1, b1, ...) -> pred
//   kCall: the callee    kWhile: the condition, then the body; both take every operand
//   kConditional: the branches; operand 0 is their s32 index, and each takes all the other operands
struct Instruction {
  Opcode opcode;
  Shapes shapes;  // One per result.
  Values operands;
  Attributes attributes;
  // Calls to one function share it. Every other region has one owner, which may rewrite it in place.
  std::vector<std::shared_ptr<Computation>> regions;
  Location location;

  const Shape& shape() const { return shapes.front(); }
  Value result(int index = 0) { return {this, index}; }
  Values results();
  template <typename Kind>
  const Kind& get() const {
    return std::get<Kind>(attributes);
  }
  // True of custom calls that say so, and of whatever holds one. These keep their order and are never dead.
  bool HasSideEffect() const;
};

inline const Shape& Value::shape() const { return instruction->shapes[index]; }

struct Computation {
  std::string name;
  std::vector<std::unique_ptr<Instruction>> instructions;  // Operands come before their users.
  std::vector<Instruction*> parameters;                    // Also in `instructions`.
  Values results;

  Shapes ParameterShapes() const;
  std::shared_ptr<Computation> Clone() const;  // Deep, except for callees.
};

// An argument whose memory the program may take over.
struct Donation {
  int64_t parameter = 0;
  int64_t result = -1;  // The result that should have it, or -1 for any.
};

struct Module {
  std::string name;
  std::shared_ptr<Computation> entry;
  std::vector<Donation> donations;
  std::vector<std::string> result_memory_kinds;  // One per result, or none for the default.

  // Devices are numbered by replica, and within a replica by partition.
  int64_t replica_count = 1;
  int64_t partition_count = 1;
  // Among the partitions: one per parameter and result, or none if all are open. Partitioning closes them.
  std::vector<Sharding> parameter_shardings, result_shardings;
  MeshAxes named_axes;          // Unmerged. The caller cannot express a sharding that splits one.
  bool is_partitioned = false;  // Its shapes are those of one device.

  int64_t device_count() const { return replica_count * partition_count; }
};

// "operation at file:line", for error messages.
std::string Describe(const Instruction& instruction);

}  // namespace kiln
