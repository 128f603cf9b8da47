// cuDNN's convolutions, as products with the matrix of an image's windows.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "xla/base/shape.h"
#include "xla/runtime/libraries/reference/numbers.h"
#include "xla/runtime/libraries/reference/reference.h"
#include "xla/stream_executor/libraries/convolution.h"

namespace kiln::libraries {
namespace reference {
namespace {

using enum ElementType;
using Kind = ConvolutionProblem::Kind;

// Algorithm 0 needs no workspace. Small problems are also offered algorithm 1, which is not deterministic.
constexpr int64_t kLargestWithChoice = 1 << 10;
constexpr size_t kWorkspaceBytes = 1024;

// A tensor or a filter.
struct Array {
  ElementType type = kToken;
  Dimensions sizes, strides;
};

struct Window {
  Dimensions padding, strides, dilations;
  ElementType compute_type = kToken;
  int groups = 1, math = kDefaultMath;
};

ElementType TypeWithCode(int code) {
  return code == kDnnF32    ? kF32
         : code == kDnnF64  ? kF64
         : code == kDnnF16  ? kF16
         : code == kDnnBF16 ? kBF16
                            : kToken;
}

Dimensions DenseStrides(const Dimensions& sizes, bool channels_last) {
  if (!channels_last) return RowMajorStrides(sizes);
  const Dimensions order = Joined(Complement(sizes.size(), {1}), {1});
  return Pick(RowMajorStrides(Pick(sizes, order)), InversePermutation(order));
}

// For each position within `sizes`, in row-major order, the sum of its index times `strides`.
std::vector<int64_t> Offsets(DimensionSpan sizes, DimensionSpan strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t i = 0; i < sizes.size(); ++i) {
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t j = 0; j < sizes[i]; ++j) longer.push_back(offset + j * strides[i]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

struct Call {
  Kind kind;
  Array input, filter, output;
  Window window;

  Call(Kind kind, const void* first, const void* second, const void* convolution, const void* result)
      : kind(kind),
        input(*static_cast<const Array*>(kind == Kind::kBackwardData ? result : first)),
        filter(*static_cast<const Array*>(kind == Kind::kForward        ? second
                                          : kind == Kind::kBackwardData ? first
                                                                        : result)),
        output(*static_cast<const Array*>(kind == Kind::kForward ? result : second)),
        window(*static_cast<const Window*>(convolution)) {}

  bool IsValid() const {
    const size_t rank = window.strides.size() + 2;
    if (rank < 4 || rank > 5 || input.sizes.size() != rank || filter.sizes.size() != rank) return false;
    Dimensions sizes = {input.sizes[0], filter.sizes[0]};
    for (size_t i = 2; i < rank; ++i) {
      const int64_t reach = (filter.sizes[i] - 1) * window.dilations[i - 2] + 1;
      if (window.padding[i - 2] < 0) return false;
      sizes.push_back(1 + (input.sizes[i] + 2 * window.padding[i - 2] - reach) / window.strides[i - 2]);
    }
    const auto all_have = [&](bool channels_last) {
      return std::ranges::all_of(std::array{&input, &filter, &output}, [&](const Array* array) {
        return array->type == input.type && array->strides == DenseStrides(array->sizes, channels_last);
      });
    };
    return output.sizes == sizes && input.sizes[1] == filter.sizes[1] * window.groups &&
           filter.sizes[0] % window.groups == 0 && (all_have(false) || all_have(true)) &&
           input.type != kToken && window.compute_type == (input.type == kF64 ? kF64 : kF32) &&
           window.math != kConvertingMath;
  }

  // For each output position and each element of a filter, in the filter's order in memory: the offset of the
  // input that they meet, within one image and group, or -1 for padding.
  std::vector<int32_t> Windows() const {
    const size_t spatial = window.strides.size();
    const DimensionSpan positions = DimensionSpan(output.sizes).subspan(2),
                        taps = DimensionSpan(filter.sizes).subspan(2);
    const int64_t depth = filter.strides[0], tap_count = Product(taps);
    const std::vector<int64_t> tap_offsets = Offsets(taps, DimensionSpan(filter.strides).subspan(2));
    std::vector<int64_t> places(Product(positions) * tap_count, 0);
    for (size_t i = 0; i < spatial; ++i) {
      Dimensions steps(2 * spatial, 0);
      steps[i] = window.strides[i];
      steps[spatial + i] = window.dilations[i];
      const std::vector<int64_t> coordinates = Offsets(Joined(positions, taps), steps);
      for (size_t j = 0; j < places.size(); ++j) {
        const int64_t x = coordinates[j] - window.padding[i];
        places[j] =
            places[j] < 0 || x < 0 || x >= input.sizes[2 + i] ? -1 : places[j] + x * input.strides[2 + i];
      }
    }
    std::vector<int32_t> windows(Product(positions) * depth);
    for (size_t j = 0; j < places.size(); ++j) {
      int32_t* const tap = &windows[j / tap_count * depth + tap_offsets[j % tap_count]];
      for (int64_t c = 0; c < filter.sizes[1]; ++c) {
        tap[c * filter.strides[1]] = places[j] < 0 ? -1 : places[j] + c * input.strides[1];
      }
    }
    return windows;
  }

  void Run(const void* first, const void* second, void* result) const {
    const auto load = [&](const Array& array, bool is_result, const void* data) {
      const int64_t count = Product(array.sizes);
      return is_result ? std::vector<double>(count) : Widen(array.type, data, count);
    };
    std::vector<double> x = load(input, kind == Kind::kBackwardData, first);
    std::vector<double> w =
        load(filter, kind == Kind::kBackwardFilter, kind == Kind::kForward ? second : first);
    std::vector<double> y = load(output, kind == Kind::kForward, second);

    const std::vector<int32_t> windows = Windows();
    const int64_t depth = filter.strides[0], positions = windows.size() / depth;
    const int64_t features = filter.sizes[0] / window.groups;
    std::vector<double> patches(windows.size());
    for (int64_t i = 0; i < input.sizes[0] * window.groups; ++i) {
      const int64_t image = i / window.groups, group = i % window.groups;
      double* const xs = &x[image * input.strides[0] + group * filter.sizes[1] * input.strides[1]];
      double* const ws = &w[group * features * depth];
      double* const ys = &y[image * output.strides[0] + group * features * output.strides[1]];
      const MatrixView patch_view{patches.data(), depth, 1}, w_view{ws, depth, 1},
          y_view{ys, output.strides.back(), output.strides[1]};
      if (kind == Kind::kBackwardData) {
        patches = Multiply(positions, depth, features, y_view, w_view);
        for (size_t j = 0; j < windows.size(); ++j) {
          if (windows[j] >= 0) xs[windows[j]] += patches[j];
        }
        continue;
      }
      for (size_t j = 0; j < windows.size(); ++j) patches[j] = windows[j] < 0 ? 0 : xs[windows[j]];
      if (kind == Kind::kBackwardFilter) {
        const std::vector<double> terms =
            Multiply(features, depth, positions, y_view.Transposed(), patch_view);
        for (size_t j = 0; j < terms.size(); ++j) ws[j] += terms[j];
        continue;
      }
      const std::vector<double> sums = Multiply(positions, features, depth, patch_view, w_view.Transposed());
      for (size_t j = 0; j < sums.size(); ++j) {
        ys[j / features * y_view.row_stride + j % features * y_view.column_stride] = sums[j];
      }
    }
    const std::vector<double>& numbers = kind == Kind::kForward ? y : kind == Kind::kBackwardData ? x : w;
    Narrow(numbers.data(), numbers.size(), input.type, result);
  }
};

int SetTensor(void* tensor, int type, int rank, const int* sizes, const int* strides) {
  *static_cast<Array*>(tensor) = {TypeWithCode(type), {sizes, sizes + rank}, {strides, strides + rank}};
  return kSuccess;
}

int SetFilter(void* filter, int type, int format, int rank, const int* sizes) {
  const Dimensions all(sizes, sizes + rank);
  *static_cast<Array*>(filter) = {TypeWithCode(type), all, DenseStrides(all, format == kChannelsLast)};
  return kSuccess;
}

int SetWindow(void* convolution, int rank, const int* padding, const int* strides, const int* dilations,
              int mode, int compute_type) {
  *static_cast<Window*>(convolution) = {{padding, padding + rank},
                                        {strides, strides + rank},
                                        {dilations, dilations + rank},
                                        TypeWithCode(compute_type)};
  return mode == kCrossCorrelation ? kSuccess : kNotSupported;
}

template <int Window::* kField>
int Set(void* convolution, int value) {
  static_cast<Window*>(convolution)->*kField = value;
  return kSuccess;
}

template <Kind kKind>
int FindAlgorithms(void*, void* first, void* second, void* convolution, void* result, int capacity,
                   int* count, DnnCandidate* found) {
  const Call call(kKind, first, second, convolution, result);
  if (!call.IsValid()) return kInvalidValue;
  *count = std::min(capacity, Product(call.output.sizes) <= kLargestWithChoice ? 2 : 1);
  for (int i = 0; i < *count; ++i) {
    found[i] = {.algorithm = i, .workspace_bytes = i * kWorkspaceBytes, .is_deterministic = i == 0};
  }
  return kSuccess;
}

int GetWorkspaceSize(void*, void*, void*, void*, void*, int algorithm, size_t* bytes) {
  *bytes = algorithm * kWorkspaceBytes;
  return kSuccess;
}

template <Kind kKind>
int Convolve(void* handle, const void* alpha, void* first, const void* first_data, void* second,
             const void* second_data, void* convolution, int algorithm, void* workspace,
             size_t workspace_bytes, const void* beta, void* result, void* result_data) {
  const Call call(kKind, first, second, convolution, result);
  if (!call.IsValid() || workspace_bytes < algorithm * kWorkspaceBytes) return kInvalidValue;
  const ElementType scale_type = call.window.compute_type;
  if (Widen(scale_type, alpha, 1)[0] != 1 || Widen(scale_type, beta, 1)[0] != 0) return kNotSupported;
  return Enqueue(static_cast<Handle*>(handle)->stream, [=] {
    Spoil(workspace, algorithm * kWorkspaceBytes);
    call.Run(first_data, second_data, result_data);
  });
}

DnnApi MakeDnnApi() {
#define KILN_DIRECTION(Name)                                           \
  .GetConvolution##Name##Algorithm_v7 = FindAlgorithms<Kind::k##Name>, \
  .GetConvolution##Name##WorkspaceSize = GetWorkspaceSize, .Convolution##Name = Convolve<Kind::k##Name>
  return {
      .name = "The emulator's cuDNN",
      .Create = Create<Handle>,
      .SetStream = SetStream,
      .CreateTensorDescriptor = Create<Array>,
      .SetTensorNdDescriptor = SetTensor,
      .DestroyTensorDescriptor = Destroy<Array>,
      .CreateFilterDescriptor = Create<Array>,
      .SetFilterNdDescriptor = SetFilter,
      .DestroyFilterDescriptor = Destroy<Array>,
      .CreateConvolutionDescriptor = Create<Window>,
      .SetConvolutionNdDescriptor = SetWindow,
      .SetConvolutionGroupCount = Set<&Window::groups>,
      .SetConvolutionMathType = Set<&Window::math>,
      .DestroyConvolutionDescriptor = Destroy<Window>,
      KILN_DIRECTION(Forward),
      KILN_DIRECTION(BackwardData),
      KILN_DIRECTION(BackwardFilter),
  };
#undef KILN_DIRECTION
}

}  // namespace
}  // namespace reference

template <>
absl::StatusOr<DnnApi> ReferenceApi(Vendor) {
  return reference::MakeDnnApi();
}

}  // namespace kiln::libraries
