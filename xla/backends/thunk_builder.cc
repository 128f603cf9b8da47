#include "xla/backends/thunk_builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "llvm/Support/xxhash.h"
#include "xla/backends/library_calls.h"
#include "xla/base/limits.h"
#include "xla/base/status.h"
#include "xla/buffers/packing.h"
#include "xla/kernel/text.h"
#include "xla/passes/loop_counter.h"

namespace kiln {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;

// total + count * each, for statistics, which stop short of overflowing.
int64_t Tally(int64_t total, int64_t count, int64_t each = 1) {
  const double sum = static_cast<double>(total) + static_cast<double>(count) * static_cast<double>(each);
  return static_cast<int64_t>(std::min(sum, 0x1p62));
}

// Where the step's longest stage came from.
std::string OriginOf(const Step& step) {
  if (step.instruction) return kiln::Describe(*step.instruction);
  const Stage* longest = nullptr;
  ForEachStep(step, [&](const Step& inner) {
    for (const Stage& stage : inner.stages) {
      if (stage.location && (!longest || stage.Iterations() > longest->Iterations())) longest = &stage;
    }
  });
  if (!longest) return "";
  const SourceLocation& location = *longest->location;
  return absl::StrCat(location.operation, " at ", location.file, ":", location.line);
}

// A new thunk that runs beside `others`.
proto::Thunk& AddLane(proto::Thunk& others) {
  if (!others.has_concurrent()) {
    proto::Thunk first = std::exchange(others, {});
    *others.mutable_concurrent()->add_lanes()->add_thunks() = std::move(first);
  }
  return *others.mutable_concurrent()->add_lanes()->add_thunks();
}

class ThunkBuilder {
 public:
  ThunkBuilder(const Program& program, const Options& options, ThunkDialect& dialect,
               proto::Program& description)
      : program_(program),
        options_(options),
        dialect_(dialect),
        description_(description),
        arena_(PackTemporaries(program, dialect.buffer_alignment(),
                               options.cpu_enable_experimental_deallocation)) {}

  absl::StatusOr<std::vector<Function>> Build() {
    description_.set_arena_size(arena_.size);
    // On a GPU, thunks that can be traced stay out of graphs.
    description_.set_traced(description_.target().empty() || options_.cpu_enable_xprof_traceme);
    KILN_RETURN_IF_ERROR(Append(program_.steps, *description_.mutable_thunks()));
    return std::move(functions_);
  }

 private:
  int BufferOf(ArrayId id) {
    const auto [entry, added] = buffers_.emplace(id, description_.buffers_size());
    if (!added) return entry->second;
    const Array& array = program_.arrays[id];
    proto::Buffer& buffer = *description_.add_buffers();
    buffer.set_size(array.bytes());
    switch (array.place) {
      case Array::Place::kParameter: buffer.set_parameter(array.number); break;
      case Array::Place::kResult: buffer.set_result(array.number); break;
      case Array::Place::kConstant: buffer.set_constant(array.number); break;
      default: buffer.set_arena_offset(arena_.offsets.at(id));
    }
    return entry->second;
  }

  void SetBuffers(proto::Thunk& thunk, absl::Span<const ArrayId> inputs, absl::Span<const ArrayId> outputs) {
    for (const ArrayId array : inputs) thunk.add_inputs(BufferOf(array));
    for (const ArrayId array : outputs) thunk.add_outputs(BufferOf(array));
  }

  absl::Status Append(const Block& block, Thunks& thunks) {
    for (const Step& step : block) {
      proto::Thunk& thunk = step.overlaps_previous ? AddLane(*thunks.rbegin()) : *thunks.Add();
      KILN_RETURN_IF_ERROR(Describe(step, thunk));
      thunk.set_origin(OriginOf(step));
      if (!step.blocks.empty() && step.kind != Step::Kind::kFunction) continue;
      description_.set_flops(Tally(description_.flops(), thunk.flops()));
      for (const ArrayId array : ArraysOf(step)) {
        description_.set_bytes_accessed(Tally(description_.bytes_accessed(), program_.arrays[array].bytes()));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Describe(const Step& step, proto::Thunk& thunk) {
    switch (step.kind) {
      case Step::Kind::kKernel:
      case Step::Kind::kFunction: DescribeKernel(step, thunk); break;
      case Step::Kind::kLibrary: {
        if (std::string text = dialect_.TextOfGeneratedCall(step); !text.empty()) {
          SetBuffers(thunk, step.reads, step.writes);
          dialect_.DescribeCall(FunctionOf(std::move(text), step, {}), thunk);
          break;
        }
        KILN_ASSIGN_OR_RETURN(thunk, LibraryThunk(step));
        SetBuffers(thunk, step.reads, step.writes);
        return dialect_.AmendLibraryCall(thunk);
      }
      case Step::Kind::kCopy:
        thunk.mutable_copy();
        SetBuffers(thunk, step.reads, step.writes);
        break;
      case Step::Kind::kSwap:
        thunk.mutable_swap();
        SetBuffers(thunk, {}, step.writes);
        break;
      case Step::Kind::kWhile: {
        std::vector<ArrayId> swapped = SwappedArrays(step);
        const absl::flat_hash_set<ArrayId> carries(step.writes.begin(), step.writes.end());
        const auto temporaries =
            std::ranges::stable_partition(swapped, [&](ArrayId array) { return carries.contains(array); });
        thunk.mutable_loop()->set_swapped_results(static_cast<int>(temporaries.begin() - swapped.begin()));
        SetBuffers(thunk, {step.selector}, swapped);
        thunk.mutable_loop()->set_trip_count(KnownTrips(*step.instruction));
        KILN_RETURN_IF_ERROR(Append(step.blocks[0], *thunk.mutable_loop()->mutable_condition()));
        return Append(step.blocks[1], *thunk.mutable_loop()->mutable_body());
      }
      case Step::Kind::kConditional:
        SetBuffers(thunk, {step.selector}, {});
        for (const Block& block : step.blocks) {
          KILN_RETURN_IF_ERROR(Append(block, *thunk.mutable_conditional()->add_branches()->mutable_thunks()));
        }
    }
    return absl::OkStatus();
  }

  const Function& FunctionOf(std::string text, const Step& step, std::vector<ArrayId> buffers) {
    const auto number = static_cast<int>(functions_.size());
    if (!options_.cpu_enable_mlir_fusion_outlining) absl::StrAppend(&text, "// use ", number, "\n");
    const auto [entry, added] = function_numbers_.emplace(text, number);
    if (added) {
      std::string symbol = absl::StrCat("kernel_", absl::Hex(llvm::xxh3_64bits(text), absl::kZeroPad16));
      functions_.push_back({std::move(symbol), std::move(text), &step, std::move(buffers), number});
    }
    return functions_[entry->second];
  }

  void DescribeKernel(const Step& step, proto::Thunk& thunk) {
    std::vector<ArrayId> buffers;
    std::string text = ToCanonicalText(program_, {&step, 1}, buffers);
    std::erase_if(buffers,
                  [&](ArrayId array) { return program_.arrays[array].place == Array::Place::kPrivate; });
    const auto outputs = std::ranges::stable_partition(
        buffers, [&](ArrayId array) { return !std::ranges::binary_search(step.writes, array); });
    const size_t inputs = outputs.begin() - buffers.begin();
    SetBuffers(thunk, absl::MakeSpan(buffers).first(inputs), absl::MakeSpan(buffers).subspan(inputs));

    dialect_.DescribeCall(FunctionOf(std::move(text), step, std::move(buffers)), thunk);
    ForEachStep(step, [&](const Step& inner) {
      for (const Stage& stage : inner.stages) {
        thunk.set_flops(Tally(thunk.flops(), Flops(stage), Product(step.tile_counts)));
      }
    });
  }

  const Program& program_;
  const Options& options_;
  ThunkDialect& dialect_;
  proto::Program& description_;
  const Packing arena_;
  absl::flat_hash_map<ArrayId, int> buffers_;
  absl::flat_hash_map<std::string, size_t> function_numbers_;
  std::vector<Function> functions_;
};

}  // namespace

int64_t Flops(const Stage& stage) {
  int64_t operations = std::ssize(stage.combiner.results);
  ForEachNode(stage, [&](const Node* node) {
    if (node->kind != Node::Kind::kElementwise || node->Is(Opcode::kConvert)) return;
    operations += node->Is(Opcode::kMultiplyAdd) ? 2 : 1;
  });
  return Tally(0, operations, stage.Iterations());
}

int64_t KnownTrips(const Instruction& loop) {
  const std::optional<LoopCounter> counter = FindLoopCounter(loop);
  const auto has_effect = [](const auto& instruction) { return instruction->HasSideEffect(); };
  return counter && std::ranges::none_of(loop.regions[0]->instructions, has_effect) ? counter->trips : 0;
}

absl::StatusOr<std::vector<Function>> BuildThunks(const Program& program, const Options& options,
                                                  ThunkDialect& dialect, proto::Program& description) {
  // The verifier bounds the program's own arrays, but not the rearranged copies that schedules add.
  int64_t bytes = 0;
  for (const Array& array : program.arrays) bytes = Tally(bytes, array.bytes());
  if (bytes > kMaxProgramBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("with its temporaries, the program's arrays add up to more than the limit of ",
                     kMaxProgramBytes, " bytes"));
  }
  return ThunkBuilder(program, options, dialect, description).Build();
}

}  // namespace kiln
