// A one-dimensional transform as a short program over a block of lines.
//
// A block holds one line in each lane of its vectors. It is a row of slots, each a vector of real parts and
// then one of imaginary parts. Every step works in place, and none moves points into order: instead the
// plan says which slot each point is loaded to and stored from.
#pragma once

#include <complex>
#include <cstdint>
#include <variant>
#include <vector>

namespace kiln::fft {

// Plans are made for the widest vectors, so that they are the same on every processor.
inline constexpr int64_t kVectorBytes = 64;
inline constexpr int64_t kSlotBytes = 2 * kVectorBytes;
template <typename T>
inline constexpr int64_t kBlockLines = kVectorBytes / sizeof(T);

// A length with a larger prime factor becomes a convolution of a smoother length (Bluestein).
inline constexpr int64_t kMaxRadix = 53;

struct LineKind {
  int64_t length;  // Of the signal.
  bool is_real = false;
  bool inverse = false;

  // The numbers in a point of the input and of the output: 1 or 2.
  int input_parts() const { return is_real && !inverse ? 1 : 2; }
  int output_parts() const { return is_real && inverse ? 1 : 2; }
  int64_t input_points() const { return is_real && inverse ? length / 2 + 1 : length; }
  int64_t output_points() const { return is_real && !inverse ? length / 2 + 1 : length; }

  // An even real signal is transformed as half as many complex points.
  bool is_packed() const { return is_real && length % 2 == 0; }
  int64_t complex_length() const { return is_packed() ? length / 2 : length; }
};

// How lines in memory map to a block.
struct Port {
  int parts = 2;
  std::vector<int64_t> vectors;  // For each number of a line, its vector: 2 * slot, plus 1 if imaginary.
};

// One decimation in frequency: butterflies over slots `stride` apart, then twiddle factors.
template <typename T>
struct Pass {
  int64_t radix;
  int64_t stride;
  std::vector<std::complex<T>> roots;     // The radix's own.
  std::vector<std::complex<T>> twiddles;  // [stride][radix - 1], or none.
};

// A forward transform of radix * stride slots of the first pass.
template <typename T>
struct Butterflies {
  int64_t first_slot;
  std::vector<Pass<T>> passes;
};

struct Clear {
  std::vector<int64_t> vectors;
};

// to = conj(from)
struct Mirror {
  struct Entry {
    int64_t from, to;
  };
  std::vector<Entry> entries;
};

// to = from * factor
template <typename T>
struct Multiply {
  struct Entry {
    int64_t from, to;
    std::complex<T> factor;
  };
  std::vector<Entry> entries;
};

// Turns points k and n / 2 - k of a packed signal's transform into those of its spectrum, or back.
template <typename T>
struct Untangle {
  struct Entry {
    int64_t low, high_from, high_to;
    std::complex<T> factor;
  };
  std::vector<Entry> entries;
};

// The twiddle factors between the halves of a four-step transform, which differ from line to line. Each is
// the product of two rows of a table, so that the table stays small.
template <typename T>
struct Rotate {
  struct Entry {
    int64_t slot, fine_slot, coarse_slot;
  };
  std::vector<Entry> entries;
  int64_t lines;
  std::vector<std::complex<T>> table;  // [row][line]
  Port rows;
};

template <typename T>
struct LinePlan {
  using Step = std::variant<Butterflies<T>, Clear, Mirror, Multiply<T>, Untangle<T>, Rotate<T>>;

  // The complex transform inside is not normalised: an inverse gives complex_length() times the signal.
  explicit LinePlan(LineKind kind);

  // Makes this the first half of a four-step transform: point k of line j is multiplied by the (j k)-th
  // root of order length * lines.
  void AppendRotation(LineKind kind, int64_t lines);

  int64_t slot_count = 0;
  Port input, output;
  std::vector<Step> steps;
};

// Untangle's factors for k = 0 ... length / 4.
template <typename T>
std::vector<std::complex<T>> UntangleFactors(LineKind kind);

}  // namespace kiln::fft
