#include "xla/fusion/stage_builder.h"

#include <algorithm>
#include <utility>

#include "xla/fusion/reductions.h"
#include "xla/kernel/transforms.h"

namespace kiln {
namespace {

class StageBuilder {
 public:
  StageBuilder(Homes& homes, const Instruction& instruction, absl::Span<const ArrayId> arrays)
      : homes_(homes),
        graph_(homes.program->graph),
        reader_(&homes),
        instruction_(instruction),
        shape_(instruction.shape()),
        arrays_(arrays) {}

  Stages Build() {
    switch (instruction_.opcode) {
      case Opcode::kScan: BuildScan(); break;
      case Opcode::kConcatenate: BuildConcatenate(); break;
      case Opcode::kPad: BuildPad(); break;
      case Opcode::kDynamicUpdateSlice: BuildUpdate(); break;
      case Opcode::kScatter: BuildScatter(); break;
      default: BuildReduction();
    }
    return {std::move(stages_), updates_};
  }

 private:
  Stage& NewStage(Stage::Kind kind = Stage::Kind::kMap) {
    return stages_.emplace_back(Stage{.kind = kind, .location = instruction_.location});
  }

  void AddStores(Stage& stage, const Indices& coordinates, NodeSpan values, const Node* guard = nullptr) {
    const Index position = graph_.Linearize(coordinates, shape_.dimensions);
    for (size_t i = 0; i < values.size(); ++i) {
      stage.stores.push_back({arrays_[i], position, values[i], guard});
    }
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
    for (int i = 0; i < 2 * std::ssize(terms); ++i) {
      arguments.push_back(graph_.Argument(i, terms[i % terms.size()]->type));
    }
    stage.combiner = {identity, reader_.Combine(instruction_, arguments)};
    ForEachNode(stage.combiner.results, [&](const Node* node) {
      if (node->kind == Node::Kind::kLoad || node->kind == Node::Kind::kIndexOf) {
        homes_.Reject(instruction_, ", whose combiner indexes an array");
      }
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
    for (size_t i = 0; i < arrays_.size(); ++i) {
      terms.push_back(reader_.Read(instruction_.operands[i], coordinates));
    }
    Accumulate(stage, coordinates, terms);
  }

  // Writes a box of the result from `source`: a scalar, an array of the box's sizes, or one of the result's.
  void BuildPiece(Value source, DimensionSpan sizes, DimensionSpan starts, DimensionSpan steps = {}) {
    if (Product(sizes) == 0) return;
    Stage& stage = NewStage();
    const Indices in_box = stage.AddLoops(graph_, sizes);
    Indices in_result;
    for (size_t i = 0; i < sizes.size(); ++i) {
      in_result.push_back(in_box[i] * (steps.empty() ? 1 : steps[i]) + starts[i]);
    }
    const Indices& in_source = source.dimensions() == sizes ? in_box : in_result;
    AddStores(stage, in_result, {reader_.Read(source, source.shape().rank() == 0 ? Indices() : in_source)});
  }

  // Writes all of the result but one box.
  void BuildSurroundings(Value source, DimensionSpan box_sizes, DimensionSpan box_starts) {
    Dimensions sizes = shape_.dimensions, starts(shape_.rank(), 0);
    for (int64_t i = 0; i < shape_.rank(); ++i) {
      sizes[i] = box_starts[i];
      BuildPiece(source, sizes, starts);
      starts[i] = box_starts[i] + box_sizes[i];
      sizes[i] = shape_.dimensions[i] - starts[i];
      BuildPiece(source, sizes, starts);
      sizes[i] = box_sizes[i];
      starts[i] = box_starts[i];
    }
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
    Dimensions steps = padding.interior;
    if (std::ranges::max(padding.interior) > 0) {
      BuildPiece(filler, shape_.dimensions, Dimensions(shape_.rank(), 0));
    } else {
      BuildSurroundings(filler, operand.dimensions(), padding.low);
    }
    for (int64_t& step : steps) ++step;
    BuildPiece(operand, operand.dimensions(), padding.low, steps);
  }

  void BuildUpdate() {
    const Value operand = instruction_.operands[0], update = instruction_.operands[1];
    updates_ = true;
    if (update.shape().element_count() == 0) return;
    Stage& stage = NewStage();
    const Indices coordinates = stage.AddLoops(graph_, update.dimensions());
    const Indices corner =
        reader_.LocateInSlice(shape_, update.dimensions(), ValueSpan(instruction_.operands).subspan(2));
    const Node* value = reader_.Read(update, coordinates);
    AddStores(stage, Sum(corner, coordinates), {value});

    // Replacing most of an array by a function of itself, as a stencil does, is quickest into a new array.
    const bool is_large =
        2 * update.shape().element_count() > shape_.element_count() && shape_.element_count() >= 4096;
    if (!is_large || !std::ranges::all_of(corner, &Index::is_constant) || !FindOldLoad(value)) {
      return ReadOldContentsFirst({value});
    }
    Dimensions starts;
    for (const Index& start : corner) starts.push_back(start.constant());
    BuildSurroundings(operand, update.dimensions(), starts);
    updates_ = false;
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
    updates_ = true;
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
    for (size_t i = 0; i < count; ++i) {
      arguments.push_back(reader_.Read(instruction_.operands[count + 1 + i], coordinates));
    }
    AddStores(stage, target, reader_.Combine(instruction_, arguments), in_bounds);
    ReadOldContentsFirst(NodeSpan(arguments).subspan(count));
  }

  // A load, under `root`, of an array that the instruction updates.
  const Node* FindOldLoad(const Node* root) {
    const Node* found = nullptr;
    ForEachNode({root}, [&](const Node* node) {
      if (found || node->kind != Node::Kind::kLoad) return;
      for (size_t i = 0; i < arrays_.size(); ++i) {
        found = node->array() == homes_.Find(instruction_.operands[i]) ? node : found;
      }
    });
    return found;
  }

  // An update that reads the array it starts from could not take that array over. If it is smaller than a
  // copy of the array would be, its values, and any other such reads, move to stages of their own.
  void ReadOldContentsFirst(NodeSpan values) {
    Stage update = std::move(stages_.back());
    stages_.pop_back();
    const auto outline = [&](const Node* node) { stages_.push_back(Outline(update, *homes_.program, node)); };
    if (update.Iterations() <= shape_.element_count()) {
      if (values.size() == 1 && FindOldLoad(values[0])) outline(values[0]);
      for (bool found = true; found;) {
        const std::vector<Access> accesses = AccessesOf(update);
        const auto old = std::ranges::find_if(accesses, [&](const Access& access) {
          return access.load && FindOldLoad(access.load) == access.load;
        });
        if ((found = old != accesses.end())) outline(old->load);
      }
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
  bool updates_ = false;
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

Stages BuildStages(Homes& homes, const Instruction& instruction, absl::Span<const ArrayId> arrays) {
  return StageBuilder(homes, instruction, arrays).Build();
}

}  // namespace kiln
