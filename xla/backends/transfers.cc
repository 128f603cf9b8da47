#include "xla/backends/transfers.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "llvm/Support/xxhash.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text/attributes.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

std::string AttributesText(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConstant: return absl::StrCat(llvm::xxh3_64bits(BytesOf(instruction.get<Literal>())));
    case Opcode::kParameter: return absl::StrCat(instruction.get<Axis>().value);
    case Opcode::kCustomCall: return instruction.get<CustomCall>().target;
    default: {
      text::FieldWriter fields(",");
      text::WriteAttributes(fields, instruction);
      return std::string(fields.text());
    }
  }
}

class Transfer {
 public:
  explicit Transfer(const Step& collective)
      : inputs_(collective.reads.begin(), collective.reads.end()),
        outputs_(collective.writes.begin(), collective.writes.end()) {}

  bool CanOverlap(const Step& step) const {
    using enum Step::Kind;
    const bool computes = step.kind == kKernel || step.kind == kFunction || step.kind == kCopy ||
                          (step.kind == kLibrary && !IsCollective(step.instruction->opcode) &&
                           !step.instruction->HasSideEffect());
    return computes &&
           std::ranges::none_of(step.reads, [&](ArrayId array) { return outputs_.contains(array); }) &&
           std::ranges::none_of(step.writes, [&](ArrayId array) {
             return inputs_.contains(array) || outputs_.contains(array);
           });
  }

 private:
  const absl::flat_hash_set<ArrayId> inputs_, outputs_;
};

void OverlapIn(Block& block) {
  const int64_t size = std::ssize(block);
  // What goes before each step. Starts keep the order of their collectives, and follow the waits at their
  // place.
  std::vector<Block> waits(size + 1), starts(size + 1);
  std::vector<bool> is_split(size);
  // Steps that run side by side stay together.
  const auto is_gap = [&](int64_t place) { return place == size || !block[place].overlaps_previous; };
  int64_t previous_wait = 0;
  std::vector<ArrayId> in_flight;
  for (int64_t i = 0; i < size; ++i) {
    const Step& step = block[i];
    if (step.kind != Step::Kind::kLibrary || !IsCollective(step.instruction->opcode)) continue;
    const Transfer transfer(step);
    // The previous collective may still be writing what this one reads.
    const auto is_in_flight = [&](ArrayId array) { return std::ranges::binary_search(in_flight, array); };
    const bool follows =
        std::ranges::any_of(step.reads, is_in_flight) || std::ranges::any_of(step.writes, is_in_flight);
    int64_t start = i, wait = i + 1;
    if (step.instruction->opcode != Opcode::kRaggedAllToAll) {
      while (start > (follows ? previous_wait : 0) && transfer.CanOverlap(block[start - 1])) --start;
      while (wait < size && transfer.CanOverlap(block[wait])) ++wait;
      while (!is_gap(start)) ++start;
      while (!is_gap(wait)) --wait;
    }
    previous_wait = wait;
    in_flight = ArraysOf(step);
    SortAndDeduplicate(in_flight);
    if (start == i && wait == i + 1) continue;
    is_split[i] = true;
    starts[start].emplace_back(step).phase = Step::Phase::kStart;
    waits[wait].emplace_back(step).phase = Step::Phase::kWait;
  }
  Block ordered;
  for (int64_t i = 0; i <= size; ++i) {
    for (Block* const added : {&waits[i], &starts[i]}) std::ranges::move(*added, std::back_inserter(ordered));
    if (i < size && !is_split[i]) ordered.push_back(std::move(block[i]));
  }
  block = std::move(ordered);
}

}  // namespace

uint64_t FingerprintOf(const Module& module) {
  absl::flat_hash_map<const Computation*, uint64_t> hashes;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    absl::flat_hash_map<const Instruction*, size_t> positions;
    std::string text;
    const auto append = [&](ValueSpan values) {
      for (const Value value : values) {
        absl::StrAppend(&text, " ", positions.at(value.instruction), ".", value.index);
      }
    };
    for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
      positions.emplace(instruction.get(), positions.size());
      absl::StrAppend(&text, instruction->opcode, " ", AttributesText(*instruction));
      for (const Shape& shape : instruction->shapes) absl::StrAppend(&text, " ", shape);
      for (const auto& region : instruction->regions) absl::StrAppend(&text, " ", hashes.at(region.get()));
      append(instruction->operands);
      text += "\n";
    }
    append(computation.results);
    hashes[&computation] = llvm::xxh3_64bits(text);
  });
  text::FieldWriter boundary(",");
  text::WriteBoundary(boundary, module);
  return llvm::xxh3_64bits(absl::StrCat(hashes.at(module.entry.get()), boundary.text()));
}

void OverlapTransfers(Program& program) { ForEachBlock(program.steps, OverlapIn); }

}  // namespace kiln
