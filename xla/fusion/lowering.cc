#include "xla/fusion/lowering.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xla/base/status.h"
#include "xla/fusion/clusters.h"
#include "xla/fusion/donations.h"
#include "xla/fusion/element_reader.h"
#include "xla/fusion/loop_carries.h"
#include "xla/fusion/merges.h"
#include "xla/fusion/reductions.h"
#include "xla/fusion/stage_builder.h"
#include "xla/kernel/bits.h"
#include "xla/kernel/transforms.h"

namespace kiln {
namespace {

class Lowerer {
 public:
  Lowerer(Program* program, const Options& options)
      : program_(*program), options_(options), homes_{program} {}

  absl::Status Run(const Module& module) {
    const Computation& entry = *module.entry;
    std::vector<ArrayId> parameters, results;
    for (int i = 0; i < std::ssize(entry.parameters); ++i) {
      parameters.push_back(NewArray(entry.parameters[i]->shape(), Array::Place::kParameter, i));
    }
    for (int i = 0; i < std::ssize(entry.results); ++i) {
      results.push_back(NewArray(entry.results[i].shape(), Array::Place::kResult, i));
    }
    program_.aliases = PairDonations(module);
    for (const Donation& alias : program_.aliases) parameters[alias.parameter] = results[alias.result];
    program_.steps = LowerBlock(entry, parameters, results);
    return homes_.status;
  }

 private:
  ArrayId NewArray(const Shape& shape, Array::Place place = Array::Place::kTemporary, int number = 0) {
    return program_.AddArray({shape.type, shape.element_count(), place, number});
  }

  // A result whose destination is -1 stays where it is.
  Block LowerBlock(const Computation& computation, absl::Span<const ArrayId> parameters,
                   absl::Span<const ArrayId> destinations) {
    Block block;
    Block* const outer = std::exchange(block_, &block);
    for (size_t i = 0; i < parameters.size(); ++i) {
      homes_.arrays[computation.parameters[i]->result()] = parameters[i];
    }
    const Clusters clusters = FindClusters(computation, options_.cpu_enable_mlir_tiling_and_fusion);
    if (options_.allow_excess_precision) {
      homes_.unrounded.insert(clusters.unrounded.begin(), clusters.unrounded.end());
    }
    for (const auto& instruction : computation.instructions) {
      const auto found = clusters.stored_at.find(instruction.get());
      if (found != clusters.stored_at.end() && homes_.status.ok()) LowerCluster(found->second);
    }
    Step finish{.kind = Step::Kind::kCopy};
    for (size_t i = 0; i < destinations.size() && homes_.status.ok(); ++i) {
      if (destinations[i] < 0 || program_.arrays[destinations[i]].bytes() == 0) continue;
      finish.reads.push_back(homes_.Find(computation.results[i]));
      finish.writes.push_back(destinations[i]);
    }
    block.push_back(std::move(finish));
    block_ = outer;
    return block;
  }

  void Append(Stage stage) {
    SplitLoopsAtDivisions(stage, program_.graph);
    if (stage.stores.empty()) return;
    KeepStoredBits(stage, program_.graph);
    if (stage.kind == Stage::Kind::kReduce) FindMerges(stage, program_.graph);
    block_->push_back(Step::Kernel(std::move(stage)));
  }

  void FillWith(Value value, ArrayId array) {
    if (value.shape().byte_size() == 0) return;
    const ArrayId source = homes_.Find(value);
    if (source < 0) return Append(BuildMap(homes_, {value}, {array}));
    block_->push_back(Step::Copy(source, array));
  }

  void LowerCluster(const std::vector<Instruction*>& members) {
    Instruction& root = *members.back();
    Values values;
    for (Instruction* member : members) {
      for (const Value result : member->results()) values.push_back(result);
    }
    std::vector<ArrayId> arrays;
    switch (root.opcode) {
      case Opcode::kWhile: arrays = LowerWhile(root); break;
      case Opcode::kConditional: arrays = LowerConditional(root); break;
      case Opcode::kFft:
      case Opcode::kSort:
      case Opcode::kTopK:
      case Opcode::kCustomCall: arrays = LowerLibraryCall(root); break;
      case Opcode::kOptimizationBarrier:
        for (const Value operand : root.operands) arrays.push_back(homes_.Find(operand));
        break;
      case Opcode::kCall:
      case Opcode::kShard:
      case Opcode::kSelectAndScatter:
      case Opcode::kCholesky:
      case Opcode::kTriangularSolve:
      case Opcode::kRngBitGenerator: return homes_.Reject(root);
      default:
        if (SpansDevices(root.opcode)) {
          arrays = LowerLibraryCall(root);
          break;
        }
        for (const Value value : values) arrays.push_back(NewArray(value.shape()));
        if (root.shape().byte_size() > 0) LowerToStages(root, values, arrays);
    }
    for (size_t i = 0; i < values.size(); ++i) homes_.arrays[values[i]] = arrays[i];
  }

  void LowerToStages(const Instruction& root, const Values& values, absl::Span<const ArrayId> arrays) {
    if (ReinterpretsMemory(root)) return FillWith(root.operands[0], arrays[0]);
    const bool combines =
        root.opcode == Opcode::kScan || (IsReduction(root.opcode) && !IsUnrolledReduction(root));
    const bool updates = root.opcode == Opcode::kDynamicUpdateSlice || root.opcode == Opcode::kScatter;
    int64_t loops = 0;
    for (const int64_t extent :
         Joined(root.shape().dimensions, IsReduction(root.opcode) ? CombinedExtents(root) : Dimensions())) {
      loops += extent > 1;
    }
    if (loops > kMaxLoops) {
      return homes_.Reject(root, absl::StrCat(", which has over ", kMaxLoops, " dimensions longer than one"));
    }
    if (!combines && !updates && !IsWrittenInPieces(root)) return Append(BuildMap(homes_, values, arrays));
    Stages stages = BuildStages(homes_, root, arrays);
    for (size_t i = 0; stages.update_operands && i < arrays.size(); ++i) {
      FillWith(root.operands[i], arrays[i]);
    }
    for (Stage& stage : stages.list) Append(std::move(stage));
  }

  std::vector<ArrayId> LowerLibraryCall(const Instruction& call) {
    Step step{.kind = Step::Kind::kLibrary, .instruction = &call};
    for (const Value operand : call.operands) step.reads.push_back(homes_.Find(operand));
    for (const Shape& shape : call.shapes) step.writes.push_back(NewArray(shape));
    if (call.opcode == Opcode::kCustomCall) {
      for (const auto& [result, operand] : call.get<CustomCall>().aliases) {
        FillWith(call.operands[operand], step.reads[operand] = step.writes[result]);
      }
    }
    if (call.opcode == Opcode::kRaggedAllToAll) FillWith(call.operands[1], step.reads[1] = step.writes[0]);
    block_->push_back(step);
    return step.writes;
  }

  std::vector<ArrayId> LowerWhile(const Instruction& loop) {
    Step step{.kind = Step::Kind::kWhile, .instruction = &loop};
    std::vector<ArrayId> carries;
    const std::vector<Carry> kinds = ClassifyCarries(loop);
    for (size_t i = 0; i < kinds.size(); ++i) {
      const Value operand = loop.operands[i];
      const ArrayId carry = carries.emplace_back(kinds[i] == Carry::kRead ? -1 : NewArray(operand.shape()));
      if (kinds[i] == Carry::kUpdated) FillWith(operand, carry);
      if (carry >= 0) step.writes.push_back(carry);
      step.reads.push_back(carry >= 0 ? carry : homes_.Find(operand));
    }
    step.selector = NewArray({ElementType::kPred, {}});
    step.blocks.push_back(LowerBlock(*loop.regions[0], step.reads, {step.selector}));
    step.blocks.push_back(LowerBlock(*loop.regions[1], step.reads, carries));
    return block_->emplace_back(std::move(step)).reads;
  }

  std::vector<ArrayId> LowerConditional(const Instruction& conditional) {
    Step step{.kind = Step::Kind::kConditional, .instruction = &conditional};
    const ValueSpan operands = ValueSpan(conditional.operands).subspan(1);
    for (const Value operand : operands) step.reads.push_back(homes_.Find(operand));
    // A result that some branch passes on, or updates, starts out as that operand.
    std::vector<bool> taken(operands.size());
    for (size_t i = 0; i < conditional.shapes.size(); ++i) {
      step.writes.push_back(NewArray(conditional.shapes[i]));
      for (const auto& branch : conditional.regions) {
        const int64_t operand = UpdatedParameter(branch->results[i]);
        if (operand < 0 || taken[operand]) continue;
        taken[operand] = true;
        FillWith(operands[operand], step.reads[operand] = step.writes[i]);
        break;
      }
    }
    for (const auto& branch : conditional.regions) {
      step.blocks.push_back(LowerBlock(*branch, step.reads, step.writes));
    }
    step.reads.push_back(step.selector = homes_.Find(conditional.operands[0]));
    return block_->emplace_back(std::move(step)).writes;
  }

  Program& program_;
  const Options& options_;
  Homes homes_;
  Block* block_ = nullptr;
};

}  // namespace

absl::StatusOr<Program> Lower(const Module& module, const Options& options) {
  Program program;
  KILN_RETURN_IF_ERROR(Lowerer(&program, options).Run(module));
  return program;
}

}  // namespace kiln
