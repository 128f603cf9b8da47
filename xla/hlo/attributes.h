// The static parameters of operations.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "xla/base/foreign_attribute.h"
#include "xla/base/literal.h"
#include "xla/base/shape.h"
#include "xla/hlo/sharding.h"

namespace kiln {

// Of kIota, kConcatenate and kParameter (its number).
struct Axis {
  int64_t value = 0;
  bool operator==(const Axis&) const = default;
};

// Of kBroadcast (where each operand dimension goes), kTranspose (where each result dimension comes from),
// kReverse and kReduce. A broadcast may permute, and may stretch a dimension of size one.
struct Axes {
  Dimensions values;
  bool operator==(const Axes&) const = default;
};

struct Comparison {
  enum class Direction : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };
  Direction direction = Direction::kEq;
  bool total_order = false;  // -NaN < -inf < -0 < +0 < +inf < +NaN
  bool operator==(const Comparison&) const = default;
};

struct ReducedPrecision {
  int64_t exponent_bits = 0;
  int64_t mantissa_bits = 0;
  bool operator==(const ReducedPrecision&) const = default;
};

struct SliceBounds {
  Dimensions starts, limits, strides;
  bool operator==(const SliceBounds&) const = default;
};

struct Padding {
  Dimensions low, high, interior;  // Low and high may be negative.
  bool operator==(const Padding&) const = default;
};

// Of kGather and kScatter, whose windows into the operand are found in the same way. For a gather the
// "window array" is the result, and for a scatter the updates.
struct Indexing {
  Dimensions window_dimensions;     // Of the window array: offset_dims, update_window_dims.
  Dimensions collapsed_dimensions;  // Of the operand: collapsed_slice_dims, inserted_window_dims.
  Dimensions start_dimensions;      // Of the operand: start_index_map, scatter_dims_to_operand_dims.
  Dimensions operand_batch_dimensions;
  Dimensions index_batch_dimensions;
  int64_t index_vector_dimension = 0;
  Dimensions slice_sizes;  // Gather only.
  bool indices_are_sorted = false;
  bool unique_indices = false;
  bool operator==(const Indexing&) const = default;
};

struct WindowDimension {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding_low = 0;
  int64_t padding_high = 0;
  int64_t base_dilation = 1;
  int64_t window_dilation = 1;
  bool reversed = false;
  bool operator==(const WindowDimension&) const = default;
};

// Of kReduceWindow and kSelectAndScatter, with one entry per operand dimension.
struct Window {
  std::vector<WindowDimension> dimensions;
  bool operator==(const Window&) const = default;
};

// What the user asked of a product's arithmetic. Its operands are already rounded to the algorithm's types.
enum class DotAlgorithm : uint8_t { kUnset, kFastFp8, kTf32, kOther };

// The result's dimensions are the batch, then the other ones of lhs, then those of rhs. Operands may differ
// in type from each other and from the result, to whose type (f32 if narrower) they are converted first.
struct DotDimensions {
  Dimensions lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  bool highest_precision = false;
  DotAlgorithm algorithm = DotAlgorithm::kUnset;
  bool operator==(const DotDimensions&) const = default;
};

// Each layout lists dimension numbers: batch, feature, then the spatial ones. For the kernel, its output
// feature, its input feature, then the spatial ones. Types are as for kDot.
struct Convolution {
  Window window;  // One entry per spatial dimension.
  Dimensions input_layout, kernel_layout, output_layout;
  int64_t feature_groups = 1;
  int64_t batch_groups = 1;
  bool highest_precision = false;
  bool operator==(const Convolution&) const = default;
};

struct ScanOrder {
  int64_t dimension = 0;
  bool reverse = false;
  bool operator==(const ScanOrder&) const = default;
};

struct SortOrder {
  int64_t dimension = 0;
  bool is_stable = false;
  bool operator==(const SortOrder&) const = default;
};

// Along the last dimension, in total order, ties by position. The results are the values and s32 positions.
struct TopK {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopK&) const = default;
};

struct Fft {
  enum class Kind : uint8_t { kForward, kInverse, kRealForward, kRealInverse };
  Kind kind = Kind::kForward;
  Dimensions lengths;  // Of the signal, along each axis. A real transform halves the last of them.
  Dimensions axes;     // Empty for the trailing dimensions, which are all that StableHLO can transform.
  Dimensions AxesIn(int64_t rank) const {
    return axes.empty() ? Sequence(lengths.size(), rank - lengths.size()) : axes;
  }
  bool operator==(const Fft&) const = default;
};

// Of kTriangularSolve, and of kCholesky, which reads only `lower`.
struct Triangle {
  enum class Transpose : uint8_t { kNone, kTranspose, kAdjoint };
  bool lower = true;
  bool left_side = true;
  bool unit_diagonal = false;
  Transpose transpose = Transpose::kNone;
  bool operator==(const Triangle&) const = default;
};

enum class RngAlgorithm : uint8_t { kDefault, kThreeFry, kPhilox };

// Each operand is treated on its own and gives one result, except by kRaggedAllToAll, whose operands are the
// input, the output, the input's offsets, the sizes to send, the output's offsets and the sizes to receive.
// The groups of kCollectivePermute are pairs of a source and a target, and kCollectiveBroadcast sends from
// the first of each group; a device that gets nothing from these two has zeros. Other groups list every
// device.
struct Collective {
  DeviceGroups groups;
  int64_t dimension = 0;  // That kAllGather joins, kReduceScatter splits, and kAllToAll splits and joins.
  bool operator==(const Collective&) const = default;
};

// Of kShard. Between entering and leaving, a program is written for one device along the manual axes.
struct Placement {
  enum class Kind : uint8_t { kConstraint, kEnterManual, kLeaveManual };
  Kind kind = Kind::kConstraint;
  Sharding sharding;     // Of the result, or the operand when leaving: the array inside.
  Sharding manual;       // The array outside has these axes too, as its major ones.
  MeshAxes manual_axes;  // All of them, whether or not they divide this array.
  int64_t group = -1;    // Constraints of one group get the same sharding.
  bool operator==(const Placement&) const = default;
};

struct CustomCall {
  std::string target;
  ForeignDictionary attributes;
  int64_t api_version = 4;  // 4 is the typed FFI.
  std::string opaque;       // The backend_config of older versions.
  bool has_side_effect = false;
  // Minor to major, one per operand and result; empty where all are row-major.
  std::vector<Dimensions> operand_layouts, result_layouts;
  std::vector<std::pair<int64_t, int64_t>> aliases;  // A result, and the operand whose memory it takes.
  int64_t batch_rank = 0;    // How many leading dimensions of its arrays the partitioner may divide.
  int64_t only_device = -1;  // The one that makes the call, and sends its results to the others.
  bool operator==(const CustomCall&) const = default;
};

using Attributes =
    std::variant<std::monostate, Literal, Axis, Axes, Comparison, ReducedPrecision, SliceBounds, Padding,
                 Indexing, Window, DotDimensions, Convolution, ScanOrder, SortOrder, TopK, Fft, Triangle,
                 RngAlgorithm, Collective, Placement, CustomCall>;

}  // namespace kiln
