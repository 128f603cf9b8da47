#include "xla/backends/gpu/libraries/epilogue.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/base/no_destructor.h"
#include "xla/hlo/pattern.h"
#include "xla/passes/queries.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::gpu {
namespace {

using enum Opcode;
using libraries::Activation;
using libraries::IsFp8;
using pattern::Any;
using pattern::AnyOrder;
using pattern::Either;
using pattern::Match;
using pattern::Op;
using pattern::Same;
using pattern::Splat;
using pattern::Where;
using OtherUse = Epilogue::OtherUse;

// These bound the work for one dot.
constexpr size_t kMostSteps = 16, kMostHoisted = 64;

bool IsWideFloat(ElementType type) { return IsFloat(type) && BitWidth(type) >= 16; }

// A splat of `number` as its type rounds it.
auto Rounded(double number) {
  return Where([=](Value value) { return SplatOf(value) == Literal::Scalar(value.type(), number); });
}

// z * 0.5 * (1 + tanh(sqrt(2 / pi) * (z + 0.044715 * z^3))), with its three factors grouped in any way.
Value OperandOfGelu(Value value) {
  Value z;
  const auto cube = Either(AnyOrder(kMultiply, Same(&z), Op(kMultiply, Same(&z), Same(&z))),
                           Op(kPower, Same(&z), Splat(3)));
  const auto polynomial = AnyOrder(kAdd, Same(&z), AnyOrder(kMultiply, Rounded(0.044715), cube));
  const auto slope = Rounded(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const auto twice_cdf = AnyOrder(kAdd, Splat(1), Op(kTanh, AnyOrder(kMultiply, slope, polynomial)));
  const bool is_gelu =
      Match(value, Either(AnyOrder(kMultiply, &z, AnyOrder(kMultiply, Splat(0.5), twice_cdf)),
                          AnyOrder(kMultiply, AnyOrder(kMultiply, Splat(0.5), &z), twice_cdf),
                          AnyOrder(kMultiply, Splat(0.5), AnyOrder(kMultiply, &z, twice_cdf))));
  return is_gelu ? z : Value{};
}

// The values between `z` and `value`, without either.
void CollectBetween(Value z, Value value, std::vector<Value>& between) {
  for (const Value operand : value->operands) {
    if (operand == z || SplatOf(operand) || std::ranges::count(between, operand) != 0) continue;
    between.push_back(operand);
    CollectBetween(z, operand, between);
  }
}

// How many dimensions of the dot's result are its batch and its rows.
std::pair<int64_t, int64_t> BatchAndRowRanks(const Instruction& dot) {
  const DotDimensions& dimensions = dot.get<DotDimensions>();
  const int64_t batch = dimensions.lhs_batch.size();
  return {batch, dot.operands[0].shape().rank() - batch - dimensions.lhs_contracting.size()};
}

bool MovesBatchInsideRows(const Instruction& dot, Value transpose) {
  const auto [batch, rows] = BatchAndRowRanks(dot);
  Dimensions expected = Joined(Joined(Sequence(rows, batch), Sequence(batch)),
                               Sequence(dot.shape().rank() - batch - rows, batch + rows));
  Dimensions permutation = transpose->get<Axes>().values;
  for (Dimensions* axes : {&expected, &permutation}) {
    axes->erase(std::ranges::remove_if(*axes, [&](int64_t axis) { return dot.shape().dimensions[axis] == 1; })
                    .begin(),
                axes->end());
  }
  return permutation == expected;
}

// The vector that `term` repeats for each row of the dot, if it does.
Value MatchBias(const Instruction& dot, Value term) {
  const auto [batch, rows] = BatchAndRowRanks(dot);
  const int64_t columns = Product(DimensionSpan(dot.shape().dimensions).subspan(batch + rows));
  const auto [source, axes] = simplify::ExpansionOf(term);
  const bool is_bias = !axes.empty() && std::ranges::is_sorted(axes) &&
                       source.shape().element_count() == columns &&
                       Product(DimensionSpan(term.dimensions()).subspan(axes.front())) == columns;
  return is_bias ? source : Value{};
}

bool IsWorthStoring(Value value) { return value->opcode != kBroadcast && value->opcode != kIota; }

}  // namespace

std::optional<std::pair<Value, Scale>> MatchScaling(Value value) {
  Value scaled, scalar;
  const auto uniform = pattern::Both(Op(kBroadcast, &scalar),
                                     Where([&](Value) { return scalar.shape().element_count() == 1; }));
  if (!Match(value, Either(AnyOrder(kMultiply, uniform, &scaled), Op(kDivide, &scaled, uniform)))) {
    return std::nullopt;
  }
  return std::pair(scaled, Scale{scalar, value->opcode == kDivide});
}

EpilogueFinder::EpilogueFinder(const Computation& computation) {
  for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
    positions_.emplace(instruction.get(), positions_.size());
    for (const Value operand : instruction->operands) users_[operand].push_back(instruction.get());
    if (instruction->opcode != kMultiply || !IsWideFloat(instruction->shape().type)) continue;
    if (const Value z = OperandOfGelu(instruction->result())) gelus_.emplace(z, instruction->result());
  }
  for (const Value result : computation.results) users_[result].push_back(nullptr);
}

const EpilogueFinder::Users& EpilogueFinder::UsersOf(Value value) const {
  static const absl::NoDestructor<Users> none;
  const auto found = users_.find(value);
  return found == users_.end() ? *none : found->second;
}

Value EpilogueFinder::SoleUser(Value value) const {
  const Users& users = UsersOf(value);
  return users.size() == 1 && users[0] != nullptr && !taken_.contains(users[0]) ? users[0]->result()
                                                                                : Value{};
}

std::vector<Epilogue> EpilogueFinder::Find(Instruction& dot) const {
  Epilogue epilogue{.z = dot.result(), .result = dot.result()};
  std::vector<Epilogue> found = {epilogue};
  while (found.size() < kMostSteps && AddLinearStep(dot, epilogue)) found.push_back(epilogue);
  if (!IsWideFloat(epilogue.z.type())) return found;
  if (AddGelu(epilogue) || AddRelu(epilogue)) found.push_back(epilogue);
  if (IsFp8(dot.operands[0].type()) && AddQuantization(dot, epilogue)) found.push_back(epilogue);
  return found;
}

bool EpilogueFinder::AddLinearStep(const Instruction& dot, Epilogue& epilogue) const {
  const Value z = epilogue.z, next = SoleUser(z);
  if (!next) return false;
  const bool can_scale = !epilogue.addend && !epilogue.bias;
  Value term;
  if (next->opcode == kTranspose) {
    if (z.dimensions() != dot.shape().dimensions || !can_scale || epilogue.is_batch_inside_rows ||
        !MovesBatchInsideRows(dot, next)) {
      return false;
    }
    epilogue.is_batch_inside_rows = true;
  } else if (next->opcode == kReshape) {
  } else if (!IsWideFloat(z.type())) {
    return false;
  } else if (next->opcode == kConvert) {
    if (z.type() != ElementType::kF32 || !IsWideFloat(next.type()) || !IsNarrowFloat(next.type())) {
      return false;
    }
  } else if (const auto scaling = MatchScaling(next); scaling && scaling->first == z && can_scale) {
    const Scale scale = scaling->second;
    const bool is_fp8 = IsFp8(dot.operands[0].type());
    if (const std::optional<Literal> constant = SplatOf(scale.scalar);
        constant && (is_fp8 || !scale.divides)) {
      const double alpha = epilogue.alpha * std::pow(constant->GetDouble(0), scale.divides ? -1 : 1);
      if (!std::isnormal(static_cast<float>(alpha))) return false;  // With zero, NaNs would be lost.
      epilogue.alpha = alpha;
    } else if (is_fp8) {
      epilogue.scales.push_back(scale);
    } else {
      return false;
    }
  } else if (can_scale && Match(next, Op(kSubtract, &term, z)) && IsWorthStoring(term)) {
    epilogue.alpha = -epilogue.alpha;
    epilogue.addend = term;
  } else if (!Match(next, AnyOrder(kAdd, z, &term))) {
    return false;
  } else if (const Value bias = MatchBias(dot, term); bias && !epilogue.bias) {
    epilogue.bias = bias;
  } else if (!epilogue.addend && IsWorthStoring(term)) {
    epilogue.addend = term;
  } else {
    return false;
  }
  epilogue.z = epilogue.result = next;
  epilogue.absorbed.push_back(next.instruction);
  return true;
}

bool EpilogueFinder::AddRelu(Epilogue& epilogue) const {
  Value relu;
  OtherUse other_use = OtherUse::kNone;
  for (Instruction* const user : UsersOf(epilogue.z)) {
    if (user == nullptr) return false;
    if (!relu && Match(user->result(), AnyOrder(kMaximum, epilogue.z, Splat(0)))) {
      relu = user->result();
    } else if (Match(user->result(), Op(kCompare, epilogue.z, Splat(0))) &&
               user->get<Comparison>() == Comparison{Comparison::Direction::kGt}) {
      other_use = OtherUse::kSignTests;  // As in ReLU's gradient.
    } else {
      return false;
    }
  }
  if (!relu) return false;
  epilogue.activation = Activation::kRelu;
  epilogue.other_use_of_z = other_use;
  epilogue.result = relu;
  epilogue.absorbed.push_back(relu.instruction);
  return true;
}

// Whatever else uses a part of the formula, as the gradient does, computes it again from z.
bool EpilogueFinder::AddGelu(Epilogue& epilogue) const {
  const auto found = gelus_.find(epilogue.z);
  if (found == gelus_.end()) return false;
  const Value gelu = found->second;
  std::vector<Value> parts = {epilogue.z};
  CollectBetween(epilogue.z, gelu, parts);
  for (const Value part : parts) {
    for (Instruction* const user : UsersOf(part)) {
      if (user != gelu.instruction && std::ranges::count(parts, user, &Value::instruction) == 0) {
        epilogue.other_use_of_z = OtherUse::kAny;
      }
    }
  }
  epilogue.activation = Activation::kGelu;
  epilogue.result = gelu;
  epilogue.absorbed.push_back(gelu.instruction);
  return true;
}

// The wide result is gone afterwards, so it may lead only to its fp8 form and to its amax.
bool EpilogueFinder::AddQuantization(const Instruction& dot, Epilogue& epilogue) const {
  if (epilogue.other_use_of_z != OtherUse::kNone) return false;
  Value wide = epilogue.result;
  for (Value next = SoleUser(wide); next && (next->opcode == kReshape || next->opcode == kConvert) &&
                                    (next.type() == wide.type() || next.type() == ElementType::kF32);
       next = SoleUser(wide)) {
    wide = next;
  }
  const Users& users = UsersOf(wide);
  if (users.empty() || users.size() > 2 || std::ranges::count(users, nullptr) != 0) return false;
  for (size_t i = 0; i < users.size(); ++i) {
    Epilogue longer = epilogue;
    if (users.size() == 2) {
      longer.amax = MatchAmax(users[1 - i]->result(), epilogue.activation == Activation::kRelu);
      if (!longer.amax) continue;
      longer.absorbed.push_back(longer.amax.instruction);
    }
    if (Quantize(users[i]->result(), wide, longer) &&
        (!longer.result_scale || Hoist(dot, longer.result_scale->scalar, longer))) {
      epilogue = std::move(longer);
      return true;
    }
  }
  return false;
}

// Follows a scaling, a clamp to the finite range and a conversion. Without the clamp, overflow gives NaN or
// infinity, where the library saturates.
bool EpilogueFinder::Quantize(Value first_step, Value wide, Epilogue& epilogue) const {
  Value step = first_step;
  const auto advance = [&] { step = SoleUser(wide = step); };
  if (step->opcode == kConvert && step.type() == ElementType::kF32) advance();
  if (const auto scaling = step ? MatchScaling(step) : std::nullopt; scaling && scaling->first == wide) {
    epilogue.result_scale = scaling->second;
    advance();
  }
  const Value scaled = wide;
  for (int i = 0; i < 2 && step && step->opcode != kConvert; ++i) advance();
  if (!step || step->opcode != kConvert || !IsFp8(step.type())) return false;

  const double limit = libraries::LargestFinite(step.type());
  if (!Match(wide, Either(Op(kClamp, Splat(-limit), scaled, Splat(limit)),
                          AnyOrder(kMinimum, Splat(limit), AnyOrder(kMaximum, Splat(-limit), scaled)),
                          AnyOrder(kMaximum, Splat(-limit), AnyOrder(kMinimum, Splat(limit), scaled))))) {
    return false;
  }
  epilogue.result = step;
  epilogue.absorbed.push_back(step.instruction);
  return true;
}

// The largest magnitude of all elements.
Value EpilogueFinder::MatchAmax(Value first_step, bool is_nonnegative) const {
  Value step = first_step;
  while (step && (step->opcode == kAbs || step->opcode == kReshape ||
                  (step->opcode == kConvert && step.type() == ElementType::kF32))) {
    is_nonnegative |= step->opcode == kAbs;
    step = SoleUser(step);
  }
  const bool is_amax = step && is_nonnegative &&
                       Match(step, Op(kReduce, Any(), Either(Splat(-INFINITY), Splat(0)))) &&
                       step.shape().element_count() == 1 && BinaryOpcodeOf(*step->regions[0]) == kMaximum;
  return is_amax ? step : Value{};
}

// Whether `value` can be computed before z. It cannot if it depends on this dot, as a scale made from this
// step's amax does. Later dots are ruled out too, since two calls might otherwise wait for each other.
bool EpilogueFinder::Hoist(const Instruction& dot, Value value, Epilogue& epilogue) const {
  absl::flat_hash_set<const Instruction*> seen;
  std::vector<const Instruction*> pending = {value.instruction};
  while (!pending.empty()) {
    const Instruction* const instruction = pending.back();
    pending.pop_back();
    if (PositionOf(instruction) < PositionOf(&dot) || !seen.insert(instruction).second) continue;
    if (seen.size() > kMostHoisted || instruction->opcode == kDot || taken_.contains(instruction) ||
        instruction->HasSideEffect() || SpansDevices(instruction->opcode)) {
      return false;
    }
    if (PositionOf(instruction) > PositionOf(epilogue.z.instruction)) epilogue.hoisted.push_back(instruction);
    for (const Value operand : instruction->operands) pending.push_back(operand.instruction);
  }
  return true;
}

}  // namespace kiln::gpu
