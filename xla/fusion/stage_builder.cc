#include "xla/fusion/stage_builder.h"

#include <algorithm>
#include <utility>

#include "xla/fusion/reductions.h"
#include "xla/kernel/transforms.h"

namespace kiln {
namespace {

// Which operand of a reduce is an iota along what it reduces, or -1.
int FindPositionOperand(const Instruction& reduce) {
  if (reduce.opcode != Opcode::kReduce || reduce.shapes.size() < 2) return -1;
  for (int i = 0; i < std::ssize(reduce.shapes); ++i) {
    const Value operand = reduce.operands[i];
    const bool spread = operand->opcode == Opcode::kBroadcast;
    const Value source = spread ? operand->operands[0] : operand;
    if (source->opcode != Opcode::kIota || !IsInteger(source.type())) continue;
    const int64_t axis = source->get<Axis>().value;
    if (reduce.get<Axes>().values == Dimensions{spread ? operand->get<Axes>().values[axis] : axis}) return i;
  }
  return -1;
}

class StageBuilder {
 public:
  StageBuilder(Homes& homes, const Instruction& instruction, absl::Span<const ArrayId> arrays)
      : homes_(homes),
        graph_(homes.program->graph),
        reader_(&homes),
        instruction_(instruction),
        shape_(instruction.shape()),
        arrays_(arrays) {}

  std::vector<Stage> Build() {
    switch (instruction_.opcode) {
      case Opcode::kScan: BuildScan(); break;
      case Opcode::kConcatenate: BuildConcatenate(); break;
      case Opcode::kPad: BuildPad(); break;
      case Opcode::kDynamicUpdateSlice: BuildUpdate(); break;
      case Opcode::kScatter: BuildScatter(); break;
      default: BuildReduction();
    }
    return std::move(stages_);
  }

 private:
  Stage& NewStage(Stage::Kind kind = Stage::Kind::kMap) {
    return stages_.emplace_back(Stage{.kind = kind, .location = instruction_.location});
  }

  void AddStores(Stage& stage, const Indices& coordinates, NodeSpan values, const Node* guard = nullptr) {
    const Index position = graph_.Linearize(coordinates, shape_.dimensions);
    for (size_t i = 0; i < values.size(); ++i)
      stage.stores.push_back({arrays_[i], position, values[i], guard});
  }

  // Stores the combination of `terms`, which is one application of the combiner if no loop is combined.
  void Accumulate(Stage& stage, const Indices& coordinates, const Nodes& terms) {
    Nodes identity = reader_.Identity(instruction_);
    if (stage.LoopsOfKind(Loop::Kind::kCombined) == 0) {
      stage.kind = Stage::Kind::kMap;
      identity.insert(identity.end(), terms.begin(), terms.end());
      return AddStores(stage, coordinates, reader_.Combine(instruction_, identity));
    }
    Nodes arguments;
    for (int i = 0; i < 2 * std::ssize(terms); ++i)
      arguments.push_back(graph_.Argument(i, terms[i % terms.size()]->type));
    stage.combiner = {identity, reader_.Combine(instruction_, arguments), FindPositionOperand(instruction_)};
    ForEachNode(stage.combiner.results, [&](const Node* node) {
      if (node->kind == Node::Kind::kLoad) homes_.Reject(instruction_, ", whose combiner indexes an array");
    });
    AddStores(stage, coordinates, terms);
  }

  void BuildReduction() {
    const Dimensions extents = CombinedExtents(instruction_);
    Stage& stage = NewStage(Product(extents) > 0 ? Stage::Kind::kReduce : Stage::Kind::kMap);
    const Indices coordinates = stage.AddLoops(graph_, shape_.dimensions);
    if (stage.kind == Stage::Kind::kMap) return AddStores(stage, coordinates, reader_.Identity(instruction_));
    Indices term;
    for (const int64_t extent : extents) term.push_back(stage.AddLoop(graph_, extent, Loop::Kind::kCombined));
    Accumulate(stage, coordinates, reader_.ReadTerm(instruction_, coordinates, term));
  }

  void BuildScan() {
    const auto [axis, reverse] = instruction_.get<ScanOrder>();
    Stage& stage = NewStage(Stage::Kind::kScan);
    Indices coordinates;
    for (int64_t i = 0; i < shape_.rank(); ++i) {
      coordinates.push_back(stage.AddLoop(graph_, shape_.dimensions[i],
                                          i == axis ? Loop::Kind::kCombined : Loop::Kind::kParallel));
    }
    if (reverse) coordinates[axis] = shape_.dimensions[axis] - 1 - coordinates[axis];
    Nodes terms;
    for (size_t i = 0; i < arrays_.size(); ++i)
      terms.push_back(reader_.Read(instruction_.operands[i], coordinates));
    Accumulate(stage, coordinates, terms);
  }

  // Writes `source`, or copies of it if it is a scalar, to a box of the result.
  void BuildPiece(Value source, DimensionSpan sizes, DimensionSpan starts, DimensionSpan steps = {}) {
    if (Product(sizes) == 0) return;
    Stage& stage = NewStage();
    Indices coordinates = stage.AddLoops(graph_, sizes);
    const Node* value = reader_.Read(source, source.shape().rank() == 0 ? Indices() : coordinates);
    for (size_t i = 0; i < sizes.size(); ++i)
      coordinates[i] = coordinates[i] * (steps.empty() ? 1 : steps[i]) + starts[i];
    AddStores(stage, coordinates, {value});
  }

  void BuildConcatenate() {
    const int64_t axis = instruction_.get<Axis>().value;
    Dimensions starts(shape_.rank(), 0);
    for (const Value operand : instruction_.operands) {
      BuildPiece(operand, operand.dimensions(), starts);
      starts[axis] += operand.dimensions()[axis];
    }
  }

  void BuildPad() {
    const auto& padding = instruction_.get<Padding>();
    const Value operand = instruction_.operands[0], filler = instruction_.operands[1];
    Dimensions sizes = shape_.dimensions, starts(shape_.rank(), 0), steps = padding.interior;
    if (std::ranges::max(padding.interior) > 0) {
      BuildPiece(filler, sizes, starts);
    } else {
      for (int64_t i = 0; i < shape_.rank(); ++i) {
        sizes[i] = padding.low[i];
        BuildPiece(filler, sizes, starts);
        sizes[i] = padding.high[i];
        starts[i] = shape_.dimensions[i] - sizes[i];
        BuildPiece(filler, sizes, starts);
        sizes[i] = operand.dimensions()[i];
        starts[i] = padding.low[i];
      }
    }
    for (int64_t& step : steps) ++step;
    BuildPiece(operand, operand.dimensions(), padding.low, steps);
  }

  void BuildUpdate() {
    const Value update = instruction_.operands[1];
    if (update.shape().element_count() == 0) return;
    Stage& stage = NewStage();
    const Indices coordinates = stage.AddLoops(graph_, update.dimensions());
    const ValueSpan starts = ValueSpan(instruction_.operands).subspan(2);
    AddStores(stage, reader_.LocateInSlice(shape_, update.dimensions(), starts, coordinates),
              {reader_.Read(update, coordinates)});
    ReadOldContentsFirst();
  }

  // Whether different positions along this dimension of the updates can reach the same element.
  bool MayCollide(const Indexing& indexing, int64_t dimension) const {
    const Dimensions& updates = instruction_.operands.back().dimensions();
    const auto window = std::ranges::find(indexing.window_dimensions, dimension);
    if (window == indexing.window_dimensions.end()) {
      const Dimensions batch = Complement(std::ssize(updates), indexing.window_dimensions);
      const int64_t number = std::ranges::find(batch, dimension) - batch.begin();
      return !std::ranges::count(indexing.index_batch_dimensions,
                                 number + (number >= indexing.index_vector_dimension));
    }
    const Dimensions spanned =
        Complement(shape_.rank(), Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions));
    const int64_t target = spanned[window - indexing.window_dimensions.begin()];
    return std::ranges::count(indexing.start_dimensions, target) &&
           updates[dimension] < shape_.dimensions[target];
  }

  void BuildScatter() {
    const auto& indexing = instruction_.get<Indexing>();
    const size_t count = arrays_.size();
    const Dimensions& updates = instruction_.operands.back().dimensions();
    if (Product(updates) == 0) return;
    Stage& stage = NewStage();
    Indices coordinates;
    for (int64_t i = 0; i < std::ssize(updates); ++i) {
      coordinates.push_back(stage.AddLoop(
          graph_, updates[i], MayCollide(indexing, i) ? Loop::Kind::kSequential : Loop::Kind::kParallel));
    }
    const auto [target, in_bounds] =
        reader_.LocateInWindow(shape_, instruction_.operands[count], indexing, updates, coordinates, nullptr);
    if (KnownTruth(in_bounds) == false) return stages_.clear();
    Nodes arguments;
    for (size_t i = 0; i < count; ++i) {
      arguments.push_back(
          graph_.Load(arrays_[i], instruction_.shapes[i].type, graph_.Linearize(target, shape_.dimensions)));
    }
    for (size_t i = 0; i < count; ++i)
      arguments.push_back(reader_.Read(instruction_.operands[count + 1 + i], coordinates));
    AddStores(stage, target, reader_.Combine(instruction_, arguments), in_bounds);
    ReadOldContentsFirst();
  }

  // An update that reads the array it starts from could not take that array over. If it reads less than a
  // copy of the array would, those reads move to stages of their own.
  void ReadOldContentsFirst() {
    Stage update = std::move(stages_.back());
    stages_.pop_back();
    std::vector<ArrayId> old;
    for (size_t i = 0; i < arrays_.size(); ++i) old.push_back(homes_.Find(instruction_.operands[i]));
    for (;;) {
      const Node* found = nullptr;
      ForEachNode(update, [&](const Node* node) {
        if (found || node->kind != Node::Kind::kLoad || !std::ranges::count(old, node->array())) return;
        if (update.Iterations(node->variables) <= shape_.element_count()) found = node;
      });
      if (!found) break;
      stages_.push_back(Outline(update, *homes_.program, found));
    }
    stages_.push_back(std::move(update));
  }

  Homes& homes_;
  NodeGraph& graph_;
  ElementReader reader_;
  const Instruction& instruction_;
  const Shape& shape_;
  absl::Span<const ArrayId> arrays_;
  std::vector<Stage> stages_;
};

}  // namespace

Stage BuildMap(Homes& homes, ValueSpan values, absl::Span<const ArrayId> arrays) {
  NodeGraph& graph = homes.program->graph;
  const Dimensions& sizes = values.back().dimensions();
  Stage stage{.location = values.back()->location};
  const Index position = graph.Linearize(stage.AddLoops(graph, sizes), sizes);
  ElementReader reader(&homes);
  for (size_t i = 0; i < values.size(); ++i) {
    stage.stores.push_back(
        {arrays[i], position, reader.Read(values[i], graph.Delinearize(position, values[i].dimensions()))});
  }
  return stage;
}

std::vector<Stage> BuildStages(Homes& homes, const Instruction& instruction,
                               absl::Span<const ArrayId> arrays) {
  return StageBuilder(homes, instruction, arrays).Build();
}

}  // namespace kiln
