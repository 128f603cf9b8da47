#include "xla/fusion/element_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "xla/base/status.h"
#include "xla/fusion/reductions.h"
#include "xla/kernel/bits.h"

namespace kiln {
namespace {

// Writes `values` to the places that `dimensions` lists.
void Place(Indices& coordinates, DimensionSpan dimensions, absl::Span<const Index> values) {
  for (size_t i = 0; i < dimensions.size(); ++i) coordinates[dimensions[i]] = values[i];
}

const Node* Zero(NodeGraph& graph, ElementType type) { return graph.Constant(Literal(Shape{type, {}})); }

}  // namespace

Value Homes::BeforeReshapes(Value value) const {
  while (value->opcode == Opcode::kReshape && !arrays.contains(value)) value = value->operands[0];
  return value;
}

ArrayId Homes::Find(Value value) {
  value = BeforeReshapes(value);
  if (const auto found = arrays.find(value); found != arrays.end()) return found->second;
  if (value->opcode != Opcode::kConstant) return -1;
  const int number = static_cast<int>(program->constants.size());
  program->constants.push_back(value->get<Literal>());
  return arrays[value] = program->AddArray(
             {value.type(), value.shape().element_count(), Array::Place::kConstant, number});
}

void Homes::Reject(const Instruction& instruction, std::string_view reason) {
  status.Update(Unimplemented("Kiln cannot compile ", Describe(instruction), reason));
}

const Node* ElementReader::Read(Value value, Indices coordinates, const Node* guard) {
  return Read(value, &*sites_.insert({std::move(coordinates), guard}).first);
}

const Node* ElementReader::Read(Value value, const Site* site) {
  if (const auto found = elements_.find({value, site}); found != elements_.end()) return found->second;
  const Node* element;
  const bool is_constant = value->opcode == Opcode::kConstant;
  if (value.shape().byte_size() == 0 || KnownTruth(site->guard) == false) {
    element = Zero(graph_, value.type());
  } else if (is_constant || homes_->arrays.contains(value)) {
    const int64_t size = value.shape().element_count();
    const Index position = size == 1 ? 0 : graph_.Linearize(site->coordinates, value.dimensions());
    const bool safe = position.range().Within(0, size - 1);
    element = is_constant && safe && position.is_constant()
                  ? graph_.Constant(value->get<Literal>(), position.constant())
                  : graph_.Load(homes_->Find(value), value.type(), position, safe ? nullptr : site->guard);
  } else {
    element = Compute(*value.instruction, site);
  }
  return elements_[{value, site}] = element;
}

const Node* ElementReader::Compute(const Instruction& instruction, const Site* site) {
  if (IsElementwise(instruction.opcode)) return ComputeElementwise(instruction, site);
  if (IsUnrolledReduction(instruction)) return ComputeUnrolled(instruction, *site);
  const Indices& coordinates = site->coordinates;
  const Shape& shape = instruction.shape();
  switch (instruction.opcode) {
    case Opcode::kParameter: return arguments_.at(&instruction);
    case Opcode::kIota: return graph_.IndexValue(coordinates[instruction.get<Axis>().value], shape.type);
    case Opcode::kConcatenate: return ComputeConcatenate(instruction, *site);
    case Opcode::kPad: return ComputePad(instruction, *site);
    case Opcode::kReshape: {
      const Value whole = homes_->BeforeReshapes(instruction.operands[0]);
      const Index position = graph_.Linearize(coordinates, shape.dimensions);
      return Read(whole, graph_.Delinearize(position, whole.dimensions()), site->guard);
    }
    default: break;
  }

  const Shape& operand = instruction.operands.empty() ? shape : instruction.operands[0].shape();
  Indices source(operand.rank());
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
      for (int64_t i = 0; i < operand.rank(); ++i) {
        if (operand.dimensions[i] != 1) source[i] = coordinates[instruction.get<Axes>().values[i]];
      }
      break;
    case Opcode::kTranspose: Place(source, instruction.get<Axes>().values, coordinates); break;
    case Opcode::kReverse:
      source = coordinates;
      for (const int64_t axis : instruction.get<Axes>().values) {
        source[axis] = shape.dimensions[axis] - 1 - source[axis];
      }
      break;
    case Opcode::kSlice: {
      const auto& bounds = instruction.get<SliceBounds>();
      for (int64_t i = 0; i < operand.rank(); ++i) {
        source[i] = coordinates[i] * bounds.strides[i] + bounds.starts[i];
      }
      break;
    }
    case Opcode::kDynamicSlice:
      source = Sum(LocateInSlice(operand, shape.dimensions, ValueSpan(instruction.operands).subspan(1)),
                   coordinates);
      break;
    case Opcode::kGather:
      source = LocateInWindow(operand, instruction.operands[1], instruction.get<Indexing>(), shape.dimensions,
                              coordinates, site->guard)
                   .coordinates;
      break;
    default: homes_->Reject(instruction, " inside a combiner"); return Zero(graph_, shape.type);
  }
  return Read(instruction.operands[0], std::move(source), site->guard);
}

const Node* ElementReader::ComputeElementwise(const Instruction& instruction, const Site* site) {
  const ElementType type = instruction.shape().type;
  Nodes operands;
  bool wide = homes_->unrounded.contains(&instruction);
  for (const Value operand : instruction.operands) {
    const Node* element = Read(operand, site);
    if (homes_->unrounded.contains(operand.instruction) && element->Is(Opcode::kConvert)) {
      element = element->operands[0];
      wide = true;
    }
    operands.push_back(element);
  }
  if (instruction.opcode == Opcode::kBitcastConvert) operands[0] = KeepingBits(graph_, operands[0]);
  if (!wide) return graph_.Elementwise(instruction.opcode, type, operands, instruction.attributes);
  for (const Node*& operand : operands) operand = graph_.Convert(operand, ElementType::kF32);
  return graph_.Convert(graph_.Elementwise(instruction.opcode, ElementType::kF32, operands), type);
}

const Node* ElementReader::ComputeConcatenate(const Instruction& instruction, const Site& site) {
  const int64_t axis = instruction.get<Axis>().value;
  const Node* element = nullptr;
  Indices source = site.coordinates;
  for (const Value operand : instruction.operands) {
    const int64_t size = operand.dimensions()[axis];
    const Node* inside = graph_.InRange(source[axis], size);
    if (KnownTruth(inside) != false) {
      const Node* piece = Read(operand, source, graph_.Both(site.guard, inside));
      element = element ? graph_.Select(inside, piece, element) : piece;
    }
    source[axis] += -size;
  }
  return element ? element : Zero(graph_, instruction.shape().type);
}

Index ElementReader::Unpad(const Index& coordinate, int64_t size, int64_t low, int64_t spacing,
                           const Node*& inside) {
  const Index shifted = coordinate - low;
  inside = graph_.Both(inside, graph_.InRange(shifted, (size - 1) * spacing + 1));
  inside = graph_.Both(inside, graph_.InRange(graph_.Remainder(shifted, spacing), 1));
  return graph_.Quotient(shifted, spacing);
}

const Node* ElementReader::ComputePad(const Instruction& instruction, const Site& site) {
  const auto& padding = instruction.get<Padding>();
  const Value operand = instruction.operands[0];
  const Node* inside = nullptr;
  Indices source;
  for (int64_t i = 0; i < operand.shape().rank(); ++i) {
    const bool padded = padding.low[i] > 0 || padding.high[i] > 0 || padding.interior[i] > 0;
    source.push_back(padded ? Unpad(site.coordinates[i], operand.dimensions()[i], padding.low[i],
                                    padding.interior[i] + 1, inside)
                            : site.coordinates[i] - padding.low[i]);
  }
  return graph_.Select(inside, Read(operand, source, graph_.Both(site.guard, inside)),
                       Read(instruction.operands[1]));
}

Index ElementReader::Slide(const WindowDimension& window, int64_t size, const Index& position,
                           const Index& offset, const Node*& inside) {
  const Index padded = position * window.stride + offset * window.window_dilation;
  return Unpad(padded, size, window.padding_low, window.base_dilation, inside);
}

Nodes ElementReader::ReadConvolutionTerm(const Instruction& instruction, const Indices& coordinates,
                                         const Indices& term, const Node* guard) {
  const auto& convolution = instruction.get<Convolution>();
  const Dimensions &in = convolution.input_layout, &taps = convolution.kernel_layout,
                   &out = convolution.output_layout;
  const Value input = instruction.operands[0], kernel = instruction.operands[1];
  const Shape& shape = instruction.shape();
  const auto group = [&](int64_t groups) {
    return groups == 1 ? 0 : graph_.Quotient(coordinates[out[1]], shape.dimensions[out[1]] / groups);
  };
  Indices pixel(shape.rank()), tap(shape.rank());
  pixel[in[0]] = group(convolution.batch_groups) * shape.dimensions[out[0]] + coordinates[out[0]];
  pixel[in[1]] = group(convolution.feature_groups) * kernel.dimensions()[taps[1]] + term.back();
  tap[taps[0]] = coordinates[out[1]];
  tap[taps[1]] = term.back();
  const Node* inside = nullptr;
  for (int64_t i = 2; i < shape.rank(); ++i) {
    const WindowDimension& window = convolution.window.dimensions[i - 2];
    pixel[in[i]] = Slide(window, input.dimensions()[in[i]], coordinates[out[i]], term[i - 2], inside);
    tap[taps[i]] = window.reversed ? window.size - 1 - term[i - 2] : term[i - 2];
  }
  const Node* element = graph_.Convert(Read(input, pixel, graph_.Both(guard, inside)), shape.type);
  return {graph_.Elementwise(Opcode::kMultiply, shape.type,
                             {graph_.Select(inside, element, Zero(graph_, shape.type)),
                              graph_.Convert(Read(kernel, tap, guard), shape.type)})};
}

Nodes ElementReader::ReadTerm(const Instruction& reduction, const Indices& coordinates, const Indices& term,
                              const Node* guard) {
  if (reduction.opcode == Opcode::kConvolution) {
    return ReadConvolutionTerm(reduction, coordinates, term, guard);
  }
  Nodes elements;
  if (reduction.opcode == Opcode::kDot) {
    const auto& dot = reduction.get<DotDimensions>();
    const ElementType type = reduction.shape().type;
    absl::Span<const Index> free = absl::MakeConstSpan(coordinates).subspan(dot.lhs_batch.size());
    for (const bool left : {true, false}) {
      const Value operand = reduction.operands[left ? 0 : 1];
      const Dimensions& batch = left ? dot.lhs_batch : dot.rhs_batch;
      const Dimensions& contracting = left ? dot.lhs_contracting : dot.rhs_contracting;
      const Dimensions others = Complement(operand.shape().rank(), Joined(batch, contracting));
      Indices source(operand.shape().rank());
      Place(source, batch, coordinates);
      Place(source, contracting, term);
      Place(source, others, free);
      free.remove_prefix(others.size());
      elements.push_back(graph_.Convert(Read(operand, source, guard), type));
    }
    return {graph_.Elementwise(Opcode::kMultiply, type, elements)};
  }

  const Shape& input = reduction.operands[0].shape();
  Indices source(input.rank());
  const Node* inside = nullptr;
  if (reduction.opcode == Opcode::kReduce) {
    const Dimensions& axes = reduction.get<Axes>().values;
    Place(source, axes, term);
    Place(source, Complement(input.rank(), axes), coordinates);
  } else {
    for (int64_t i = 0; i < input.rank(); ++i) {
      source[i] =
          Slide(reduction.get<Window>().dimensions[i], input.dimensions[i], coordinates[i], term[i], inside);
    }
  }
  const Nodes identity = Identity(reduction);
  for (size_t i = 0; i < identity.size(); ++i) {
    elements.push_back(
        graph_.Select(inside, Read(reduction.operands[i], source, graph_.Both(guard, inside)), identity[i]));
  }
  return elements;
}

Nodes ElementReader::Identity(const Instruction& reduction) {
  if (reduction.regions.empty()) return {Zero(graph_, reduction.shape().type)};
  Nodes identity;
  for (const Value initial : ValueSpan(reduction.operands).subspan(reduction.shapes.size())) {
    identity.push_back(Read(initial));
  }
  return identity;
}

Nodes ElementReader::Combine(const Instruction& instruction, NodeSpan arguments) {
  if (instruction.regions.empty()) return {graph_.Elementwise(Opcode::kAdd, arguments[0]->type, arguments)};
  const Computation& region = *instruction.regions[0];
  if (OperationCount(region) > kMaxCombinerOperations) {
    homes_->Reject(instruction,
                   absl::StrCat(", whose combiner has over ", kMaxCombinerOperations, " operations"));
    return {arguments.begin(), arguments.begin() + std::ssize(region.results)};
  }
  ElementReader reader(homes_);
  for (size_t i = 0; i < arguments.size(); ++i) reader.arguments_[region.parameters[i]] = arguments[i];
  Nodes results;
  for (const Value result : region.results) results.push_back(reader.Read(result));
  return results;
}

const Node* ElementReader::ComputeUnrolled(const Instruction& reduction, const Site& site) {
  const Dimensions extents = CombinedExtents(reduction);
  const Node* total = Identity(reduction)[0];
  for (int64_t i = 0; i < Product(extents); ++i) {
    const Node* term = ReadTerm(reduction, site.coordinates, graph_.Delinearize(i, extents), site.guard)[0];
    const bool contracts = reduction.regions.empty() && IsFloat(term->type) && term->Is(Opcode::kMultiply);
    total = contracts ? graph_.Elementwise(Opcode::kMultiplyAdd, term->type,
                                           {term->operands[0], term->operands[1], total})
                      : Combine(reduction, {total, term})[0];
  }
  return total;
}

std::pair<Index, const Node*> ElementReader::Clamp(const Node* start, int64_t last) {
  // In a type that holds both every start and `last`.
  ElementType type = start->type;
  if (BitWidth(type) < 32) type = ElementType::kS32;
  if (BitWidth(type) == 32 && last > INT32_MAX) type = ElementType::kS64;
  start = graph_.Convert(start, type);
  const Node* limit = graph_.Integer(type, last);
  const Node* positive =
      IsSigned(type) ? graph_.Elementwise(Opcode::kMaximum, type, {start, graph_.Integer(type, 0)}) : start;
  const Node* clamped = graph_.Elementwise(Opcode::kMinimum, type, {positive, limit});
  return {graph_.IndexOf(clamped, {0, last}),
          graph_.Elementwise(Opcode::kCompare, ElementType::kPred, {clamped, start}, Comparison{})};
}

Indices ElementReader::LocateInSlice(const Shape& operand, DimensionSpan sizes, ValueSpan starts) {
  Indices corner;
  for (int64_t i = 0; i < operand.rank(); ++i) {
    corner.push_back(Clamp(Read(starts[i]), operand.dimensions[i] - sizes[i]).first);
  }
  return corner;
}

WindowElement ElementReader::LocateInWindow(const Shape& operand, Value indices, const Indexing& indexing,
                                            DimensionSpan window_array, const Indices& coordinates,
                                            const Node* guard) {
  const int64_t index_rank = indices.shape().rank(), vector_dimension = indexing.index_vector_dimension;
  const Dimensions batch = Complement(std::ssize(window_array), indexing.window_dimensions);
  Indices lookup(index_rank);
  for (int64_t i = 0; i < std::ssize(batch); ++i) {
    lookup[i < vector_dimension ? i : i + 1] = coordinates[batch[i]];
  }

  WindowElement element{Indices(operand.rank()), nullptr};
  Dimensions sizes(operand.rank(), 1);
  const Dimensions spanned =
      Complement(operand.rank(), Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions));
  for (size_t i = 0; i < spanned.size(); ++i) {
    element.coordinates[spanned[i]] = coordinates[indexing.window_dimensions[i]];
    sizes[spanned[i]] = window_array[indexing.window_dimensions[i]];
  }
  for (size_t i = 0; i < indexing.operand_batch_dimensions.size(); ++i) {
    element.coordinates[indexing.operand_batch_dimensions[i]] = lookup[indexing.index_batch_dimensions[i]];
  }
  for (int64_t i = 0; i < std::ssize(indexing.start_dimensions); ++i) {
    if (vector_dimension < index_rank) lookup[vector_dimension] = i;
    const int64_t dimension = indexing.start_dimensions[i];
    const auto [start, in_bounds] =
        Clamp(Read(indices, lookup, guard), operand.dimensions[dimension] - sizes[dimension]);
    element.coordinates[dimension] += start;
    element.in_bounds = graph_.Both(element.in_bounds, in_bounds);
  }
  return element;
}

}  // namespace kiln
