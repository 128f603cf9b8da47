#include "xla/profiler/work.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "xla/backends/thunk_builder.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::profiler {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;

Kernel::Part PartAt(const Location& location, double share) {
  if (location == nullptr) return {.share = share};
  return {location->operation.substr(location->operation.rfind('/') + 1),
          location->file.empty() ? "" : absl::StrCat(location->file, ":", location->line), share};
}

// Vectors hold half as many f64, and the product instructions take two bf16 or four s8 to a lane.
double CostOfFlop(const Stage& stage) {
  if (stage.kind == Stage::Kind::kProduct) return ByteWidth(OperandsOf(stage).lhs->type) / 4.0;
  return ByteWidth(ComponentType(stage.stores[0].value->type)) == 8 ? 2 : 1;
}

// The usual count for an FFT. Other library calls only move their arrays, as far as Kiln knows.
double LibraryFlops(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kFft) return 0;
  const auto& fft = instruction.get<Fft>();
  const bool is_real = fft.kind == Fft::Kind::kRealForward || fft.kind == Fft::Kind::kRealInverse;
  const int64_t elements =
      std::max(instruction.shape().element_count(), instruction.operands[0].shape().element_count());
  return (is_real ? 2.5 : 5) * static_cast<double>(elements) * std::log2(Product(fft.lengths));
}

class Counter {
 public:
  Counter(const Program& program, const proto::Program& description)
      : program_(program), description_(description) {}

  ProgramWork Count() {
    CountBlock(program_.steps, description_.thunks());
    CountMemory();
    return std::move(result_);
  }

 private:
  struct Traffic {
    double loaded = 0, stored = 0;  // In bytes.
  };

  static void Flatten(const Thunks& thunks, std::vector<const proto::Thunk*>& flat) {
    for (const proto::Thunk& thunk : thunks) {
      if (!thunk.has_concurrent()) flat.push_back(&thunk);
      for (const proto::ThunkList& lane : thunk.concurrent().lanes()) Flatten(lane.thunks(), flat);
    }
  }

  void CountBlock(const Block& block, const Thunks& thunks) {
    std::vector<const proto::Thunk*> flat;
    Flatten(thunks, flat);
    for (size_t i = 0; i < block.size(); ++i) {
      const Step& step = block[i];
      if (step.kind == Step::Kind::kWhile) {
        CountBlock(step.blocks[0], flat[i]->loop().condition());
        CountBlock(step.blocks[1], flat[i]->loop().body());
      } else if (step.kind == Step::Kind::kConditional) {
        for (int branch = 0; branch < std::ssize(step.blocks); ++branch) {
          CountBlock(step.blocks[branch], flat[i]->conditional().branches(branch).thunks());
        }
      } else if (step.kind != Step::Kind::kSwap) {
        AddKernel(step, *flat[i]);
      }
    }
  }

  void AddKernel(const Step& step, const proto::Thunk& thunk) {
    Kernel& kernel = result_.kernels.emplace_back(&thunk, KindText(thunk));
    touched_.clear();
    CountStep(step, 1, kernel);
    if (kernel.parts.empty()) kernel.parts.push_back({.share = 1, .work = {.bytes = 1}});
    if (step.kind == Step::Kind::kLibrary) {
      kernel.parts[0].work = {LibraryFlops(*step.instruction) + static_cast<double>(thunk.flops()), 0, 1};
      kernel.parts[0].work.f32_flops = kernel.parts[0].work.flops;
    }
    for (const auto& [array, traffic] : touched_) {
      const auto whole = static_cast<double>(program_.arrays[array].bytes());
      const double loaded = std::min(traffic.loaded, whole), stored = std::min(traffic.stored, whole);
      kernel.work.bytes += loaded + stored;
      kernel.footprint += std::max(loaded, stored);
    }
    // A byte that several parts touch has counted once, and they share it.
    double total_share = 0, total_bytes = 0;
    for (const Kernel::Part& part : kernel.parts) {
      total_share += part.share;
      total_bytes += part.work.bytes;
    }
    for (Kernel::Part& part : kernel.parts) {
      part.share /= total_share;
      part.work.bytes *= kernel.work.bytes / std::max(total_bytes, 1.0);
      part.work.is_lower_bound = kernel.work.is_lower_bound;
      kernel.work.Add({part.work.flops, part.work.f32_flops}, 1);
    }

    for (const ArrayId array : step.reads) {
      if (const auto writer = writers_.find(array); writer != writers_.end()) {
        kernel.producers.push_back(writer->second);
      }
    }
    SortAndDeduplicate(kernel.producers);
    for (const ArrayId array : step.writes) {
      writers_[array] = static_cast<int>(result_.kernels.size()) - 1;
      origins_.try_emplace(array, kernel.parts.back());
    }
  }

  void Touch(ArrayId array, bool is_store, double bytes) {
    if (program_.arrays[array].place == Array::Place::kPrivate) return;
    Traffic& traffic = touched_[array];
    (is_store ? traffic.stored : traffic.loaded) += bytes;
  }

  void CountStep(const Step& step, double repeats, Kernel& kernel) {
    for (const Stage& stage : step.stages) CountStage(stage, step.tile_counts, repeats, kernel);
    if (step.kind == Step::Kind::kLibrary || step.kind == Step::Kind::kCopy) {
      for (const ArrayId array : step.reads) Touch(array, false, repeats * program_.arrays[array].bytes());
      for (const ArrayId array : step.writes) Touch(array, true, repeats * program_.arrays[array].bytes());
    }
    if (step.kind == Step::Kind::kLibrary) kernel.parts.push_back(PartAt(step.instruction->location, 1));
    const int64_t trips = step.kind == Step::Kind::kWhile ? KnownTrips(*step.instruction) : 1;
    const bool branches = step.kind == Step::Kind::kConditional;
    kernel.work.is_lower_bound |= trips == 0 || branches;
    for (const Block& block : step.blocks) {
      for (const Step& inner : block) {
        CountStep(inner, branches ? 0 : repeats * std::max<int64_t>(trips, 1), kernel);
      }
    }
  }

  void CountStage(const Stage& stage, DimensionSpan tile_counts, double repeats, Kernel& kernel) {
    // The last tile along an axis may be short.
    const auto iterations = [&](VariableSet variables) {
      double count = repeats * static_cast<double>(stage.Iterations(variables));
      for (int axis = 0; axis < std::ssize(tile_counts); ++axis) {
        count *= variables & Only(kFirstTileVariable + axis) ? tile_counts[axis] : 1;
      }
      for (int i = 0; i < stage.loop_count(); ++i) {
        const Loop& loop = stage.loops[i];
        if (loop.ragged_axis < 0 || !(variables & Only(i))) continue;
        count *= 1 - static_cast<double>(loop.extent - loop.last_extent) /
                         static_cast<double>(loop.extent * tile_counts[loop.ragged_axis]);
      }
      return count;
    };
    const double all = iterations(~VariableSet{0}),
                 flops = all * static_cast<double>(Flops(stage)) / static_cast<double>(stage.Iterations());
    int cost = 1;
    ForEachNode(stage, [&](const Node* node) {
      cost += node->kind == Node::Kind::kElementwise ? ElementwiseCost(node->opcode, node->type)
                                                     : node->kind == Node::Kind::kLoad;
    });
    kernel.parts.push_back(
        PartAt(stage.location, 1 + all * (stage.kind == Stage::Kind::kProduct ? CostOfFlop(stage) : cost)));
    Work& work = kernel.parts.back().work = {flops, flops * CostOfFlop(stage)};
    for (const Access& access : AccessesOf(stage)) {
      const Array& array = program_.arrays[access.array];
      const double bytes = iterations(access.position->variables()) * ByteWidth(array.type);
      Touch(access.array, access.load == nullptr, bytes);
      if (array.place != Array::Place::kPrivate) work.bytes += std::min<double>(bytes, array.bytes());
    }
  }

  void CountMemory() {
    const auto total = [](const auto& shapes) {
      int64_t bytes = 0;
      for (const proto::Shape& shape : shapes) bytes += FromProto(shape)->byte_size();
      return bytes;
    };
    result_.parameter_bytes = total(description_.parameters());
    result_.result_bytes = total(description_.results());
    for (const proto::Alias& alias : description_.aliases()) {
      result_.result_bytes -= FromProto(description_.results(alias.result()))->byte_size();
    }
    result_.temporary_bytes = description_.arena_size();

    const std::vector<int> mentions = CountMentions(program_);
    for (ArrayId id = 0; id < std::ssize(program_.arrays); ++id) {
      const Array& array = program_.arrays[id];
      if (mentions[id] == 0 || array.place == Array::Place::kPrivate) continue;
      std::string text =
          array.place == Array::Place::kParameter
              ? absl::StrCat("argument ", array.number, " ",
                             *FromProto(description_.parameters(array.number)))
          : array.place == Array::Place::kResult
              ? absl::StrCat("result ", array.number, " ", *FromProto(description_.results(array.number)))
              : absl::StrCat(array.place == Array::Place::kConstant ? "constant " : "temporary ",
                             Shape{array.type, {array.size}});
      const Kernel::Part& origin = origins_[id];
      if (!origin.line.empty()) absl::StrAppend(&text, " from ", origin.operation, " at ", origin.line);
      if (array.place == Array::Place::kConstant) result_.constant_bytes += array.bytes();
      result_.buffers.push_back({array.bytes(), std::move(text)});
    }
    std::ranges::stable_sort(result_.buffers, std::greater(), &BufferUse::bytes);
  }

  const Program& program_;
  const proto::Program& description_;
  ProgramWork result_;
  absl::btree_map<ArrayId, Traffic> touched_;  // By the kernel at hand.
  absl::flat_hash_map<ArrayId, int> writers_;
  absl::flat_hash_map<ArrayId, Kernel::Part> origins_;
};

}  // namespace

ProgramWork CountWork(const Program& program, const proto::Program& description) {
  return Counter(program, description).Count();
}

}  // namespace kiln::profiler
