#include "xla/backends/thunk_builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "llvm/Support/xxhash.h"
#include "xla/backends/library_calls.h"
#include "xla/base/status.h"
#include "xla/buffers/packing.h"
#include "xla/hlo/text/foreign_attributes.h"
#include "xla/kernel/text.h"
#include "xla/passes/loop_counter.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;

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
      description_.set_flops(description_.flops() + thunk.flops());
      for (const ArrayId array : ArraysOf(step)) {
        description_.set_bytes_accessed(description_.bytes_accessed() + program_.arrays[array].bytes());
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
        const auto temporaries = std::ranges::stable_partition(
            swapped, [&](ArrayId array) { return std::ranges::count(step.writes, array) > 0; });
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
        thunk.set_flops(thunk.flops() + Flops(stage) * Product(step.tile_counts));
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

std::string AttributesText(const proto::CustomCallThunk& call) {
  const absl::StatusOr<ForeignDictionary> attributes = FromProto(call.attributes());
  return !attributes.ok() || attributes->empty() ? "" : " " + text::DictionaryText(*attributes);
}

void AppendText(const Thunks& thunks, const std::string& indent, std::string& text) {
  const auto names = [](const auto& buffers) {
    return absl::StrJoin(buffers, ", ",
                         [](std::string* out, int buffer) { absl::StrAppend(out, "b", buffer); });
  };
  for (const proto::Thunk& thunk : thunks) {
    absl::StrAppend(&text, indent, KindText(thunk), " (", names(thunk.inputs()), ") -> (",
                    names(thunk.outputs()), ")", AttributesText(thunk.custom_call()),
                    thunk.origin().empty() ? "" : "  // ", thunk.origin(), "\n");
    const auto append_nested = [&](std::string_view label, const Thunks& nested) {
      absl::StrAppend(&text, indent, "  ", label, ":\n");
      AppendText(nested, indent + "    ", text);
    };
    if (thunk.has_loop()) {
      append_nested("condition", thunk.loop().condition());
      append_nested("body", thunk.loop().body());
    }
    for (const auto& branch : thunk.conditional().branches()) append_nested("branch", branch.thunks());
    for (const auto& lane : thunk.concurrent().lanes()) append_nested("lane", lane.thunks());
  }
}

}  // namespace

int64_t Flops(const Stage& stage) {
  int64_t operations = std::ssize(stage.combiner.results);
  ForEachNode(stage, [&](const Node* node) {
    if (node->kind != Node::Kind::kElementwise || node->Is(Opcode::kConvert)) return;
    operations += node->Is(Opcode::kMultiplyAdd) ? 2 : 1;
  });
  return operations * stage.Iterations();
}

int64_t KnownTrips(const Instruction& loop) {
  const std::optional<LoopCounter> counter = FindLoopCounter(loop);
  const auto has_effect = [](const auto& instruction) { return instruction->HasSideEffect(); };
  return counter && std::ranges::none_of(loop.regions[0]->instructions, has_effect) ? counter->trips : 0;
}

absl::StatusOr<std::vector<Function>> BuildThunks(const Program& program, const Options& options,
                                                  ThunkDialect& dialect, proto::Program& description) {
  return ThunkBuilder(program, options, dialect, description).Build();
}

std::string ThunksToText(const proto::Program& description) {
  std::string text;
  for (int i = 0; i < description.buffers_size(); ++i) {
    const proto::Buffer& buffer = description.buffers(i);
    absl::StrAppend(&text, "b", i, ": ", buffer.size(), " bytes, ");
    if (buffer.has_parameter()) absl::StrAppend(&text, "parameter ", buffer.parameter(), "\n");
    if (buffer.has_result()) absl::StrAppend(&text, "result ", buffer.result(), "\n");
    if (buffer.has_constant()) absl::StrAppend(&text, "constant ", buffer.constant(), "\n");
    if (buffer.has_arena_offset()) absl::StrAppend(&text, "arena + ", buffer.arena_offset(), "\n");
  }
  AppendText(description.thunks(), "", text);
  return text;
}

}  // namespace kiln
