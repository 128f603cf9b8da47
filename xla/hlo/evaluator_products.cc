// Sums of products: dot, convolution and the Fourier transform.
#include <complex>
#include <numbers>
#include <vector>

#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

using Complex = std::complex<double>;

// Builds an array each of whose elements is a sum of products of an element of lhs and one of rhs.
class ProductSums {
 public:
  ProductSums(LiteralSpan operands, const Shape& shape)
      : type_(shape.type),
        kind_(KindOf(type_)),
        lhs_(Widened(operands[0])),
        rhs_(Widened(operands[1])),
        sums_(shape.WithType(WidestType(type_))) {}

  // A negative position of lhs stands for a zero.
  void Add(int64_t lhs, int64_t rhs) {
    if (kind_ == ElementKind::kComplex) {
      const Complex a = lhs < 0 ? 0 : lhs_.GetComplex(lhs), b = rhs_.GetComplex(rhs);
      sum_ += Complex(a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real());
    } else if (kind_ == ElementKind::kFloat) {
      sum_ += (lhs < 0 ? 0 : lhs_.GetDouble(lhs)) * rhs_.GetDouble(rhs);
    } else if (lhs >= 0) {
      integer_sum_ += lhs_.GetBits(lhs) * rhs_.GetBits(rhs);
    }
  }

  // Ends one sum and starts the next.
  void Store(int64_t position) {
    if (kind_ == ElementKind::kComplex) {
      sums_.SetComplex(position, sum_);
    } else if (kind_ == ElementKind::kFloat) {
      sums_.SetDouble(position, sum_.real());
    } else {
      sums_.SetBits(position, integer_sum_);
    }
    sum_ = 0;
    integer_sum_ = 0;
  }

  Literal Rounded() const { return Converted(sums_, type_); }

 private:
  Literal Widened(const Literal& operand) const {
    return Converted(Converted(operand, IsNarrowFloat(type_) ? ElementType::kF32 : type_), WidestType(type_));
  }

  ElementType type_;
  ElementKind kind_;
  Literal lhs_, rhs_, sums_;
  Complex sum_ = 0;
  uint64_t integer_sum_ = 0;
};

// The first `count` outputs of the transform of `length` points along `axis`. Inputs beyond those that the
// array holds are the conjugates of their mirror images.
Literal Transform(const Literal& array, int64_t axis, int64_t length, int64_t count, bool inverse) {
  const Dimensions& sizes = array.shape().dimensions;
  Shape shape = array.shape();
  shape.dimensions[axis] = count;
  std::vector<Complex> roots(length);
  for (int64_t i = 0; i < length; ++i) {
    roots[i] = std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * i / length);
  }
  Literal result(shape);
  ForEachIndex(shape.dimensions, [&](const Dimensions& index, int64_t position) {
    Dimensions source = index;
    Complex sum = 0;
    for (int64_t i = 0; i < length; ++i) {
      const bool mirrored = i >= sizes[axis];
      source[axis] = mirrored ? length - i : i;
      const Complex input = array.GetComplex(PositionOf(source, sizes));
      sum += (mirrored ? std::conj(input) : input) * roots[i * index[axis] % length];
    }
    result.SetComplex(position, inverse ? sum / static_cast<double>(length) : sum);
  });
  return result;
}

}  // namespace

Literal EvaluateDot(const Instruction& instruction, LiteralSpan operands) {
  struct Side {
    Side(const Dimensions& sizes, const Dimensions& batch_axes, const Dimensions& contracting_axes)
        : batch(PositionsAlong(sizes, batch_axes)),
          free(PositionsAlong(sizes, Complement(sizes.size(), Joined(batch_axes, contracting_axes)))),
          contracting(PositionsAlong(sizes, contracting_axes)) {}
    std::vector<int64_t> batch, free, contracting;
  };
  const DotDimensions& dot = instruction.get<DotDimensions>();
  const Side lhs(operands[0].shape().dimensions, dot.lhs_batch, dot.lhs_contracting);
  const Side rhs(operands[1].shape().dimensions, dot.rhs_batch, dot.rhs_contracting);
  ProductSums sums(operands, instruction.shape());
  int64_t position = 0;
  for (size_t batch = 0; batch < lhs.batch.size(); ++batch) {
    for (int64_t row : lhs.free) {
      for (int64_t column : rhs.free) {
        for (size_t k = 0; k < lhs.contracting.size(); ++k) {
          sums.Add(lhs.batch[batch] + row + lhs.contracting[k],
                   rhs.batch[batch] + column + rhs.contracting[k]);
        }
        sums.Store(position++);
      }
    }
  }
  return sums.Rounded();
}

Literal EvaluateConvolution(const Instruction& instruction, LiteralSpan operands) {
  const Convolution& convolution = instruction.get<Convolution>();
  // Everything below is in the order of the layouts: two leading dimensions, then the spatial ones.
  const Dimensions &input_sizes = operands[0].shape().dimensions,
                   &kernel_sizes = operands[1].shape().dimensions;
  const Dimensions input = Pick(input_sizes, convolution.input_layout);
  const Dimensions input_strides = Pick(RowMajorStrides(input_sizes), convolution.input_layout);
  const Dimensions kernel = Pick(kernel_sizes, convolution.kernel_layout);
  const Dimensions kernel_strides = Pick(RowMajorStrides(kernel_sizes), convolution.kernel_layout);
  const int64_t output_batch = input[0] / convolution.batch_groups;

  ProductSums sums(operands, instruction.shape());
  ForEachIndex(instruction.shape().dimensions, [&](const Dimensions& index, int64_t position) {
    const Dimensions output = Pick(index, convolution.output_layout);
    const int64_t batch = output[0] + output[1] / (kernel[0] / convolution.batch_groups) * output_batch;
    const int64_t first_feature = output[1] / (kernel[0] / convolution.feature_groups) * kernel[1];
    ForEachIndex(DimensionSpan(kernel).subspan(2), [&](const Dimensions& tap, int64_t) {
      int64_t lhs = batch * input_strides[0] + first_feature * input_strides[1];
      int64_t rhs = output[1] * kernel_strides[0];
      bool is_padding = false;
      for (size_t i = 0; i < tap.size(); ++i) {
        const WindowDimension& window = convolution.window.dimensions[i];
        const int64_t coordinate = WindowCoordinate(window, output[2 + i], tap[i], input[2 + i]);
        is_padding |= coordinate < 0;
        lhs += coordinate * input_strides[2 + i];
        rhs += (window.reversed ? kernel[2 + i] - 1 - tap[i] : tap[i]) * kernel_strides[2 + i];
      }
      for (int64_t feature = 0; feature < kernel[1]; ++feature) {
        sums.Add(is_padding ? -1 : lhs + feature * input_strides[1], rhs + feature * kernel_strides[1]);
      }
    });
    sums.Store(position);
  });
  return sums.Rounded();
}

Literal EvaluateFft(const Instruction& instruction, const Literal& operand) {
  const Fft& fft = instruction.get<Fft>();
  const Shape& shape = instruction.shape();
  if (operand.shape().element_count() == 0) return Literal(shape);
  const bool inverse = fft.kind == Fft::Kind::kInverse || fft.kind == Fft::Kind::kRealInverse;
  Literal array = Converted(operand, ElementType::kC128);
  // The last axis comes last, since only then do its lines have the symmetry of a real transform.
  for (size_t i = 0; const int64_t axis : fft.AxesIn(shape.rank())) {
    array = Transform(array, axis, fft.lengths[i++], shape.dimensions[axis], inverse);
  }
  return Converted(array, shape.type);
}

}  // namespace kiln::evaluator
