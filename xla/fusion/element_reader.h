// What each HLO operation means, as an expression for one element of its result.
#pragma once

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_set.h"
#include "absl/status/status.h"
#include "xla/hlo/ir.h"
#include "xla/kernel/program.h"

namespace kiln {

// What lowering knows of the values so far.
struct Homes {
  Program* program;
  absl::flat_hash_map<Value, ArrayId> arrays;  // The values that are in memory.
  absl::flat_hash_set<const Instruction*> unrounded;
  absl::Status status;  // The first operation that could not be lowered.

  // The nearest value with the same elements that is in memory, or is not a reshape.
  Value BeforeReshapes(Value value) const;
  // The array that holds `value`, looking through reshapes and making one for a constant; or -1.
  ArrayId Find(Value value);
  void Reject(const Instruction& instruction, std::string_view reason = "");
};

// Where a gather reads, or a scatter writes, one element of its window array.
struct WindowElement {
  Indices coordinates;    // With the window moved inside the operand.
  const Node* in_bounds;  // Whether it was inside already.
};

// Reads elements for one stage: a value in memory is loaded, and any other is computed.
class ElementReader {
 public:
  explicit ElementReader(Homes* homes) : homes_(homes), graph_(homes->program->graph) {}

  // Coordinates need to be in bounds only where `guard` holds.
  const Node* Read(Value value, Indices coordinates = {}, const Node* guard = nullptr);

  // What a reduction combines into the element at `coordinates`, at `term` within its CombinedExtents.
  Nodes ReadTerm(const Instruction& reduction, const Indices& coordinates, const Indices& term,
                 const Node* guard = nullptr);
  Nodes Identity(const Instruction& reduction);
  // Applies the combiner of a reduction, scan or scatter.
  Nodes Combine(const Instruction& instruction, NodeSpan arguments);

  // The first corner in `operand` of a slice of `sizes` that is asked to start at the values `starts`.
  Indices LocateInSlice(const Shape& operand, DimensionSpan sizes, ValueSpan starts);
  WindowElement LocateInWindow(const Shape& operand, Value indices, const Indexing& indexing,
                               DimensionSpan window_array, const Indices& coordinates, const Node* guard);

 private:
  struct Site {
    Indices coordinates;
    const Node* guard;

    bool operator==(const Site&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Site& site) {
      return Hash::combine(std::move(hash), site.coordinates, site.guard);
    }
  };

  const Node* Read(Value value, const Site* site);
  const Node* Compute(const Instruction& instruction, const Site* site);
  const Node* ComputeElementwise(const Instruction& instruction, const Site* site);
  const Node* ComputeConcatenate(const Instruction& instruction, const Site& site);
  const Node* ComputePad(const Instruction& instruction, const Site& site);
  const Node* ComputeUnrolled(const Instruction& reduction, const Site& site);
  Nodes ReadConvolutionTerm(const Instruction& instruction, const Indices& coordinates, const Indices& term,
                            const Node* guard);

  // Undoes padding along one dimension of `size` elements, and adds to `inside` that one of those is met.
  Index Unpad(const Index& coordinate, int64_t size, int64_t low, int64_t spacing, const Node*& inside);
  Index Slide(const WindowDimension& window, int64_t size, const Index& position, const Index& offset,
              const Node*& inside);
  // `start` limited to [0, last], and whether it was within that.
  std::pair<Index, const Node*> Clamp(const Node* start, int64_t last);

  Homes* homes_;
  NodeGraph& graph_;
  absl::node_hash_set<Site> sites_;
  absl::flat_hash_map<std::pair<Value, const Site*>, const Node*> elements_;
  absl::flat_hash_map<const Instruction*, const Node*> arguments_;  // While reading a region.
};

}  // namespace kiln
