// A program in the kernel IR: flat, mutable arrays, and the steps that read and write them in order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/base/literal.h"
#include "xla/hlo/ir.h"
#include "xla/kernel/stage.h"

namespace kiln {

struct Array {
  enum class Place : uint8_t {
    kTemporary,
    kParameter,
    kResult,
    kConstant,
    kPrivate,  // Each task of the kernel or function that uses it has its own.
  };
  ElementType type;
  int64_t size;
  Place place = Place::kTemporary;
  int number = 0;  // Which parameter, result or constant.

  int64_t bytes() const { return size * ByteWidth(type); }
};

struct Step;
using Block = std::vector<Step>;

struct Step {
  enum class Kind : uint8_t {
    kKernel,       // For each tile, in any order: the stages, in order.
    kLibrary,      // `instruction`, from its operands in `reads` to its results in `writes`.
    kCopy,         // Each array of `reads` to its partner in `writes`, all at once.
    kSwap,         // Exchanges the memory of the two arrays in `writes`.
    kWhile,        // Repeats blocks[0], then blocks[1] if `selector` is true.
    kConditional,  // The block that `selector` numbers, or the last.
    kFunction,     // blocks[0], compiled as a whole and run on one thread.
  };
  // A collective may run as two steps with the same arrays, with other work between them.
  enum class Phase : uint8_t { kWhole, kStart, kWait };

  Kind kind = Kind::kKernel;
  // Every array that the step shares with other steps. An array updated in place is in both. Those of
  // a kernel or function are sorted.
  std::vector<ArrayId> reads, writes;
  std::vector<Stage> stages;
  Dimensions tile_counts;
  std::vector<Block> blocks;
  ArrayId selector = -1;
  const Instruction* instruction = nullptr;  // What it came from, if it is not a kernel.
  bool overlaps_previous = false;            // Runs at the same time as the step before it.
  Phase phase = Phase::kWhole;

  static Step Kernel(Stage stage);
  static Step Copy(ArrayId from, ArrayId to) {
    return {.kind = Kind::kCopy, .reads = {from}, .writes = {to}};
  }
};

struct Program {
  NodeGraph graph;
  std::vector<Array> arrays;
  std::vector<Literal> constants;
  Block steps;
  std::vector<Donation> aliases;  // Results that start out holding a parameter.

  ArrayId AddArray(const Array& array);
};

// Visits `block` and those nested in it, inner ones first.
void ForEachBlock(Block& block, absl::FunctionRef<void(Block&)> visit);
// Visits `step` and those nested in it, in the order in which they first run.
void ForEachStep(const Step& step, absl::FunctionRef<void(const Step&)> visit);

// Replaces arrays throughout `step`, nested blocks included.
void RenameArrays(Step& step, NodeGraph& graph, absl::FunctionRef<ArrayId(ArrayId)> rename);

std::vector<ArrayId> ArraysOf(const Step& step);  // Each once.
// For each array, the number of steps at any depth that name it.
std::vector<int> CountMentions(const Program& program);

// The arrays whose memory the body of a loop exchanges.
std::vector<ArrayId> SwappedArrays(const Step& loop);

void SortAndDeduplicate(std::vector<ArrayId>& arrays);

}  // namespace kiln
