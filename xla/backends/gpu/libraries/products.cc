#include "xla/backends/gpu/libraries/products.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "xla/backends/gpu/libraries/dot_operands.h"
#include "xla/backends/gpu/libraries/epilogue.h"
#include "xla/base/arithmetic.h"
#include "xla/hlo/rewrite.h"

namespace kiln::gpu {
namespace {

using enum ElementType;
using libraries::Arithmetic;
using libraries::IsFp8;
using libraries::MatmulProblem;

constexpr int64_t kByteTypeMultiple = 16;  // Of m, n and k, for fp8 and s8.

Arithmetic ArithmeticOf(const DotDimensions& dot, ElementType operand, libraries::Vendor vendor) {
  const bool is_default = dot.algorithm == DotAlgorithm::kUnset && !dot.highest_precision;
  if (IsFp8(operand) && (is_default || dot.algorithm == DotAlgorithm::kFastFp8)) {
    return Arithmetic::kFastAccumulation;
  }
  const bool has_tf32 = operand == kF32 && vendor == libraries::Vendor::kNvidia;
  return has_tf32 && (is_default || dot.algorithm == DotAlgorithm::kTf32) ? Arithmetic::kTf32
                                                                          : Arithmetic::kExact;
}

// A dot and its epilogue, as one call.
struct Selection {
  Instruction* dot;
  Epilogue epilogue;
  MatmulProblem problem;  // Before padding.
  KernelCall call;
};

MatmulProblem Padded(MatmulProblem problem) {
  if (ByteWidth(problem.lhs.type) > 1) return problem;
  for (int64_t* size : {&problem.m, &problem.n, &problem.k}) *size = RoundUp(*size, kByteTypeMultiple);
  return problem;
}

MatmulProblem BareProblem(const Instruction& dot, const std::array<ElementType, 2>& types,
                          libraries::Vendor vendor) {
  const auto [lhs, rhs] = SidesOf(dot);
  MatmulProblem problem{.batch = lhs.SizeOf(lhs.batch),
                        .m = lhs.SizeOf(lhs.free),
                        .n = rhs.SizeOf(rhs.free),
                        .k = lhs.SizeOf(lhs.contracting),
                        .arithmetic = ArithmeticOf(dot.get<DotDimensions>(), types[0], vendor)};
  const std::string batch = problem.batch > 1 ? "b" : "";
  const auto matrix = [&](const Side& side, ElementType type) {
    const std::string stored = side.StoredOrder();
    // Tensor cores take bytes only along k.
    const bool is_usable =
        ByteWidth(type) == 1 ? stored.ends_with('k') : !stored.empty() && !stored.ends_with('b');
    return MatmulProblem::Matrix{type, is_usable ? stored : batch + side.letter + 'k'};
  };
  problem.lhs = matrix(lhs, types[0]);
  problem.rhs = matrix(rhs, types[1]);
  problem.result.order = batch + "mn";
  return problem;
}

std::optional<MatmulProblem> WithEpilogue(MatmulProblem problem, Epilogue& epilogue) {
  // An fp8 product's bias must be narrow even if its result is not.
  if (epilogue.bias && IsFp8(problem.lhs.type) && epilogue.bias.type() == kF32) {
    epilogue.bias = Unwidened(epilogue.bias);
  }
  if (epilogue.amax && epilogue.bias && Padded(problem).m != problem.m)
    return std::nullopt;  // New rows would count.
  if (!epilogue.scales.empty() && !IsFp8(problem.lhs.type)) return std::nullopt;

  problem.result.type = epilogue.result.type();
  if (epilogue.is_batch_inside_rows && problem.batch > 1) problem.result.order = "mbn";
  problem.alpha = epilogue.alpha;
  // Two scales that are ready in memory need no kernel. Any others need one, which can also combine them.
  const bool are_ready = std::ranges::all_of(epilogue.scales, [](const Scale& scale) {
    const Value stored = scale.scalar->opcode == Opcode::kReshape ? scale.scalar->operands[0] : scale.scalar;
    return !scale.divides && stored.type() == kF32 && stored->opcode == Opcode::kParameter;
  });
  problem.scales = epilogue.scales.size() == 2 && are_ready ? 2 : !epilogue.scales.empty();
  if (epilogue.addend) problem.addend = epilogue.addend.type();
  if (epilogue.bias) problem.bias = epilogue.bias.type();
  problem.has_result_scale = epilogue.result_scale.has_value();
  problem.activation = epilogue.activation;
  problem.has_aux = epilogue.other_use_of_z == Epilogue::OtherUse::kAny;
  problem.has_amax = static_cast<bool>(epilogue.amax);
  return problem;
}

std::optional<Selection> Select(Instruction& dot, const EpilogueFinder& finder, Catalog& catalog) {
  std::vector<Epilogue> epilogues = finder.Find(dot);
  const ElementType type = dot.shape().type;
  if (!catalog.options().allow_excess_precision) {
    std::erase_if(epilogues, [](const Epilogue& longer) {
      return IsNarrowFloat(longer.z.type()) && !longer.absorbed.empty();
    });
  }
  for (const std::array<ElementType, 2>& types : OperandTypes(dot)) {
    MatmulProblem bare = BareProblem(dot, types, catalog.vendor());
    // A dot that gives fp8 does not saturate, as the library would.
    for (size_t i = IsFp8(type) ? 0 : epilogues.size(); i-- > 0;) {
      Epilogue epilogue = epilogues[i];
      const std::optional<MatmulProblem> problem = WithEpilogue(bare, epilogue);
      if (std::optional<KernelCall> call = problem ? catalog.Offer(Padded(*problem)) : std::nullopt) {
        return Selection{&dot, std::move(epilogue), *problem, *std::move(call)};
      }
    }
    if (!IsNarrowFloat(type)) continue;
    bare.result.type = kF32;
    if (std::optional<KernelCall> call = catalog.Offer(Padded(bare))) {
      return Selection{&dot, epilogues.front(), bare, *std::move(call)};
    }
  }
  return std::nullopt;
}

// Replaces the selections of one computation, in one walk.
class Emitter {
 public:
  explicit Emitter(const std::vector<Selection>& selections) {
    for (const Selection& selection : selections) at_z_[selection.epilogue.z.instruction] = &selection;
  }

  std::optional<Values> Visit(Builder& builder, Instruction& instruction) {
    if (const auto found = at_z_.find(&instruction); found != at_z_.end()) Emit(builder, *found->second);
    const auto found = replacements_.find(instruction.result());
    return found == replacements_.end() ? std::nullopt : std::optional(Values{found->second});
  }

 private:
  // An operand may be the result of an earlier selection.
  Value Current(Value value) const {
    const auto found = replacements_.find(value);
    return found == replacements_.end() ? value : found->second;
  }

  Value Factor(Builder& builder, absl::Span<const Scale> scales) const {
    Value factor;
    for (const Scale& scale : scales) {
      const Value scalar = builder.Convert(builder.Reshape(Current(scale.scalar), {}), kF32);
      if (!factor && scale.divides) factor = builder.Splat({kF32}, 1);
      factor = factor ? builder.Binary(scale.divides ? Opcode::kDivide : Opcode::kMultiply, factor, scalar)
                      : scalar;
    }
    return factor;
  }

  static Value Operand(Builder& builder, const Side& side, const MatmulProblem::Matrix& matrix) {
    const Value value =
        builder.Convert(side.value.type() == matrix.type ? side.value : Unwidened(side.value), matrix.type);
    if (side.StoredOrder() == matrix.order) return value;
    return builder.Transpose(value, Joined(Joined(side.batch, side.free), side.contracting));
  }

  void Emit(Builder& builder, const Selection& selection) {
    const auto& [dot, epilogue, problem, call] = selection;
    builder.set_location(dot->location);
    const auto [lhs, rhs] = SidesOf(*dot);
    Values operands = {Operand(builder, lhs, problem.lhs), Operand(builder, rhs, problem.rhs)};
    const absl::Span<const Scale> scales = epilogue.scales;
    if (problem.scales == 1) operands.push_back(Factor(builder, scales));
    if (problem.scales == 2) {
      operands.insert(operands.end(), {Factor(builder, scales.first(1)), Factor(builder, scales.last(1))});
    }
    if (epilogue.addend) operands.push_back(Current(epilogue.addend));
    if (epilogue.bias) operands.push_back(Current(epilogue.bias));
    if (epilogue.result_scale) operands.push_back(Factor(builder, {*epilogue.result_scale}));

    const std::vector<Shape> operand_shapes = problem.Operands(), result_shapes = problem.Results();
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] =
          Resized(builder, builder.Reshape(operands[i], operand_shapes[i].dimensions), call.operands[i]);
    }
    const Values results = EmitCall(builder, call, operands);
    const auto replace = [&](Value old, size_t position) {
      const Value value = Resized(builder, results[position], result_shapes[position]);
      replacements_[old] = builder.Convert(builder.Reshape(value, old.dimensions()), old.type());
    };
    replace(epilogue.result, 0);
    if (epilogue.other_use_of_z != Epilogue::OtherUse::kNone) replace(epilogue.z, problem.has_aux ? 1 : 0);
    if (epilogue.amax) replace(epilogue.amax, results.size() - 1);
  }

  // Pads with zeros, or crops.
  static Value Resized(Builder& builder, Value value, const Shape& shape) {
    if (value.dimensions() == shape.dimensions) return value;
    const Dimensions zeros(shape.rank(), 0);
    Padding padding{zeros, shape.dimensions, zeros};
    for (int64_t i = 0; i < shape.rank(); ++i) padding.high[i] -= value.dimensions()[i];
    return builder.Pad(value, builder.Splat({value.type()}, 0), std::move(padding));
  }

  absl::flat_hash_map<const Instruction*, const Selection*> at_z_;
  absl::flat_hash_map<Value, Value> replacements_;
};

// Moves what each call needs to just before its z.
void Hoist(Computation& computation, const std::vector<Selection>& selections, const EpilogueFinder& finder) {
  absl::flat_hash_map<const Instruction*, int> places;  // In halves of a position.
  for (const Selection& selection : selections) {
    const int place = 2 * finder.PositionOf(selection.epilogue.z.instruction) - 1;
    for (const Instruction* const instruction : selection.epilogue.hoisted) {
      int& earliest = places.try_emplace(instruction, place).first->second;
      earliest = std::min(earliest, place);
    }
  }
  if (places.empty()) return;
  std::ranges::stable_sort(
      computation.instructions, {}, [&](const std::unique_ptr<Instruction>& instruction) {
        const auto found = places.find(instruction.get());
        return found != places.end() ? found->second : 2 * finder.PositionOf(instruction.get());
      });
}

bool SelectAmong(Module& module, Catalog& catalog, bool (*is_wanted)(ElementType)) {
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    std::optional<EpilogueFinder> finder;
    std::vector<Selection> selections;
    for (const std::unique_ptr<Instruction>& dot : computation.instructions) {
      if (dot->opcode != Opcode::kDot || !is_wanted(dot->shape().type) ||
          !IsWorthALibrary(*dot, dot->operands[0].type()))
        continue;
      if (!finder) finder.emplace(computation);
      std::optional<Selection> selection = Select(*dot, *finder, catalog);
      if (!selection) continue;
      finder->Take(selection->epilogue);
      selections.push_back(*std::move(selection));
    }
    if (selections.empty()) return;
    Hoist(computation, selections, *finder);
    Emitter emitter(selections);
    changed |= Rewrite(computation, [&](Builder& builder, Instruction& instruction) {
      return emitter.Visit(builder, instruction);
    });
  });
  return changed;
}

}  // namespace

bool SelectProducts(Module& module, Catalog& catalog) {
  return SelectAmong(module, catalog, [](ElementType) { return true; });
}

bool SelectComplexProducts(Module& module, Catalog& catalog) {
  return SelectAmong(module, catalog, IsComplex);
}

}  // namespace kiln::gpu
