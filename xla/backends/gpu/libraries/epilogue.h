// What follows a dot that a library's product can also do.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "xla/hlo/ir.h"
#include "xla/stream_executor/libraries/matmul.h"

namespace kiln::gpu {

// A factor that is the same for all elements.
struct Scale {
  Value scalar;  // Of one element.
  bool divides = false;
};

// If `value` is another times a scale, or divided by one: that other value, and the scale.
std::optional<std::pair<Value, Scale>> MatchScaling(Value value);

// The values here have the dot's elements in the dot's order, whatever their dimensions, unless the batch
// moves inside the rows.
struct Epilogue {
  bool is_batch_inside_rows = false;
  double alpha = 1;
  std::vector<Scale> scales;
  Value addend, bias;
  Value z;  // The dot with all of those applied.

  libraries::Activation activation = libraries::Activation::kNone;
  enum class OtherUse { kNone, kSignTests, kAny };
  OtherUse other_use_of_z = OtherUse::kNone;  // Beside the activation. The sign of ReLU's result is as good.
  Value result;

  std::optional<Scale> result_scale;  // Of a result that is fp8.
  Value amax;

  std::vector<const Instruction*> absorbed;
  std::vector<const Instruction*> hoisted;  // What the result's scale needs, and comes after z.
};

class EpilogueFinder {
 public:
  explicit EpilogueFinder(const Computation& computation);

  // From the bare dot to the longest epilogue, each going one step further. None absorbs what is taken.
  std::vector<Epilogue> Find(Instruction& dot) const;
  void Take(const Epilogue& epilogue) { taken_.insert(epilogue.absorbed.begin(), epilogue.absorbed.end()); }

  int PositionOf(const Instruction* instruction) const { return positions_.at(instruction); }

 private:
  using Users = absl::InlinedVector<Instruction*, 2>;  // One for each use. Null for a result.

  const Users& UsersOf(Value value) const;
  Value SoleUser(Value value) const;  // Null if there are others, or it is taken.

  bool AddLinearStep(const Instruction& dot, Epilogue& epilogue) const;
  bool AddRelu(Epilogue& epilogue) const;
  bool AddGelu(Epilogue& epilogue) const;
  bool AddQuantization(const Instruction& dot, Epilogue& epilogue) const;
  bool Quantize(Value first_step, Value wide, Epilogue& epilogue) const;
  Value MatchAmax(Value first_step, bool is_nonnegative) const;
  bool Hoist(const Instruction& dot, Value value, Epilogue& epilogue) const;

  absl::flat_hash_map<Value, Users> users_;
  absl::flat_hash_map<const Instruction*, int> positions_;
  absl::flat_hash_map<Value, Value> gelus_;  // By their operands.
  absl::flat_hash_set<const Instruction*> taken_;
};

}  // namespace kiln::gpu
