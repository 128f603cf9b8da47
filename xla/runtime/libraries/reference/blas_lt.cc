// cuBLASLt and hipBLASLt: D = activation(alpha * scales * op(A) op(B) + beta * C + bias) * scale,
// column-major.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <map>
#include <numbers>
#include <string>

#include "xla/base/literal.h"
#include "xla/runtime/libraries/reference/numbers.h"
#include "xla/runtime/libraries/reference/reference.h"
#include "xla/stream_executor/libraries/matmul.h"

namespace kiln::libraries {
namespace reference {
namespace {

using enum ElementType;

// Small products are offered a second algorithm, so that there is a choice to time. It uses this workspace.
constexpr int64_t kLargestWithChoice = 1 << 18;
constexpr size_t kWorkspaceBytes = 1024;

// A layout, an operation or a preference.
struct Descriptor {
  int type = 0, compute_type = 0;
  int64_t rows = 0, columns = 0, column_stride = 0;
  std::map<int, std::string> attributes;
};

ElementType TypeWithCode(int code) {
  const auto* const found = std::ranges::find(kDataTypes, code, &std::pair<ElementType, int>::second);
  return found == std::end(kDataTypes) ? kToken : found->first;
}

// Notes whether every attribute was known, and had the size of its type.
class AttributeReader {
 public:
  explicit AttributeReader(const void* descriptor)
      : attributes_(static_cast<const Descriptor*>(descriptor)->attributes) {}

  template <typename Value>
  Value Take(int attribute, Value value = {}) {
    const auto found = attributes_.find(attribute);
    if (found == attributes_.end() || found->second.size() != sizeof(Value)) return value;
    std::memcpy(&value, found->second.data(), sizeof(Value));
    ++taken_;
    return value;
  }
  bool TookAll() const { return taken_ == attributes_.size(); }

 private:
  const std::map<int, std::string>& attributes_;
  size_t taken_ = 0;
};

struct Layout {
  ElementType type;
  int64_t rows, columns, column_stride, batch, batch_stride;
  bool is_valid;

  Layout(const BlasLtDialect& dialect, const void* descriptor) {
    const Descriptor& fields = *static_cast<const Descriptor*>(descriptor);
    AttributeReader reader(descriptor);
    type = TypeWithCode(fields.type);
    rows = fields.rows;
    columns = fields.columns;
    column_stride = fields.column_stride;
    batch = reader.Take<int32_t>(dialect.batch_count, 1);
    batch_stride = reader.Take<int64_t>(dialect.batch_stride);
    is_valid = reader.TookAll() && type != kToken && column_stride >= rows;
  }

  int64_t OffsetOf(int64_t matrix, int64_t column) const {
    return matrix * batch_stride + column * column_stride;
  }
  std::vector<double> Load(const void* data) const {
    return Widen(type, data, OffsetOf(batch - 1, columns - 1) + rows);
  }
  void StoreColumn(const double* numbers, int64_t matrix, int64_t column, void* data) const {
    Narrow(numbers, rows, type, static_cast<std::byte*>(data) + OffsetOf(matrix, column) * ByteWidth(type));
  }
};

double Gelu(double z) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * z * (1 + std::tanh(kSlope * (z + 0.044715 * z * z * z)));
}

double ScaleAt(const float* scale) { return scale == nullptr ? 1 : *scale; }

// Everything that the descriptors say, by value, since the work runs later.
struct Call {
  const BlasLtDialect& dialect;
  Layout a, b, c, d, aux_layout = d;
  ElementType scale_type, bias_type;
  int compute_type, a_form, b_form, epilogue;
  bool accumulates_fast, is_valid;
  const void* bias;
  const float *a_scale, *b_scale, *d_scale;
  void* aux;
  float* amax;

  Call(const void* handle, const void* operation, const std::array<const void*, 4>& layouts)
      : dialect(*static_cast<const BlasLtDialect*>(handle)),
        a(dialect, layouts[0]),
        b(dialect, layouts[1]),
        c(dialect, layouts[2]),
        d(dialect, layouts[3]) {
    scale_type = TypeWithCode(static_cast<const Descriptor*>(operation)->type);
    compute_type = static_cast<const Descriptor*>(operation)->compute_type;
    AttributeReader reader(operation);
    a_form = reader.Take<int32_t>(dialect.transpose_a, dialect.plain);
    b_form = reader.Take<int32_t>(dialect.transpose_b, dialect.plain);
    epilogue = reader.Take<int32_t>(dialect.epilogue, kNoEpilogue);
    bias_type =
        TypeWithCode(reader.Take<int32_t>(dialect.bias_type, *DataTypeCode(d.is_valid ? d.type : kF32)));
    accumulates_fast = reader.Take<int8_t>(dialect.fast_accumulation);
    bias = reader.Take<const void*>(dialect.bias);
    a_scale = reader.Take<const float*>(dialect.a_scale);
    b_scale = reader.Take<const float*>(dialect.b_scale);
    d_scale = reader.Take<const float*>(dialect.d_scale);
    amax = reader.Take<float*>(dialect.amax);
    aux = reader.Take<void*>(dialect.aux);
    aux_layout.column_stride = reader.Take<int64_t>(dialect.aux_column_stride);
    aux_layout.batch_stride = reader.Take<int64_t>(dialect.aux_batch_stride);
    is_valid = reader.TookAll() && a.is_valid && b.is_valid && c.is_valid && d.is_valid;
  }

  bool is_amd() const { return &dialect == &kHipblasLt; }
  bool transposes_a() const { return a_form == dialect.transposed; }
  bool transposes_b() const { return b_form == dialect.transposed; }
  int64_t depth() const { return transposes_a() ? a.rows : a.columns; }

  Code Check() const {
    const bool sizes_agree = (transposes_a() ? a.columns : a.rows) == d.rows &&
                             (transposes_b() ? b.rows : b.columns) == d.columns &&
                             (transposes_b() ? b.columns : b.rows) == depth() && c.rows == d.rows &&
                             c.columns == d.columns && a.batch == d.batch && b.batch == d.batch &&
                             c.batch == d.batch;
    const bool forms_exist =
        (transposes_a() || a_form == dialect.plain) && (transposes_b() || b_form == dialect.plain);
    if (!is_valid || !sizes_agree || !forms_exist || ((epilogue & kBiasBit) && bias == nullptr)) {
      return kInvalidValue;
    }
    if ((epilogue & kAuxBit) && (aux == nullptr || aux_layout.column_stride < d.rows ||
                                 aux_layout.column_stride % 8 != 0 || aux_layout.batch_stride % 8 != 0)) {
      return kInvalidValue;
    }
    if ((!IsFp8(a.type) && (a_scale || b_scale || accumulates_fast)) ||
        (!IsFp8(d.type) && (d_scale || amax))) {
      return kInvalidValue;
    }
    if (d.batch > kLargestBlasLtBatch || ((epilogue & kAuxBit) && !(epilogue & kGeluBit)))
      return kNotSupported;
    return (IsFp8(a.type) ? SupportsFp8() : SupportsOthers()) ? kSuccess : kNotSupported;
  }

  bool IsTnAlignedTo(int64_t multiple) const {
    return transposes_a() && !transposes_b() && d.rows % multiple == 0 && depth() % multiple == 0 &&
           a.column_stride % multiple == 0 && b.column_stride % multiple == 0;
  }

  bool SupportsFp8() const {
    const ElementType e4m3 = is_amd() ? kF8E4M3FNUZ : kF8E4M3FN, e5m2 = is_amd() ? kF8E5M2FNUZ : kF8E5M2;
    const bool is_mixed = (a.type == e4m3 && b.type == e5m2) || (a.type == e5m2 && b.type == e4m3);
    const bool is_half = c.type == kBF16 || c.type == kF16;
    const bool has_result = d.type == c.type ? is_half || c.type == kF32
                                             : is_half && (d.type == e4m3 || (d.type == e5m2 && is_mixed));
    return (is_mixed || (a.type == e4m3 && b.type == e4m3)) && has_result && IsTnAlignedTo(16) &&
           d.columns % 16 == 0 && compute_type == dialect.compute_f32 && scale_type == kF32 &&
           (!(epilogue & kBiasBit) || bias_type == (c.type == kF16 ? kF16 : kBF16)) &&
           !((epilogue & kAuxBit) && IsFp8(d.type));
  }

  bool SupportsOthers() const {
    if (a.type != b.type || c.type != d.type || ((epilogue & kBiasBit) && bias_type != d.type)) return false;
    if (IsNarrowFloat(a.type) || a.type == kF32) {
      return (d.type == a.type || d.type == kF32) && scale_type == kF32 &&
             (compute_type == dialect.compute_f32 ||
              (compute_type == dialect.compute_tf32 && a.type == kF32));
    }
    if (epilogue != kNoEpilogue || scale_type != d.type) return false;
    if (a.type == kS8) return d.type == kS32 && compute_type == dialect.compute_s32 && IsTnAlignedTo(4);
    return d.type == a.type && a.type != kS32 && !(is_amd() && IsComplex(a.type)) &&
           compute_type == (a.type == kC64 ? dialect.compute_f32 : dialect.compute_f64);
  }

  // One matrix of op(A) op(B), column-major, with the parts of complex numbers side by side.
  std::vector<double> Product(const std::vector<double>& lhs, const std::vector<double>& rhs,
                              int64_t matrix) const {
    const int64_t parts = IsComplex(a.type) ? 2 : 1;
    const auto transposed = [&](const Layout& layout, const double* data, bool is_transposed) {
      const MatrixView view{data + parts * layout.OffsetOf(matrix, 0), parts * layout.column_stride, parts};
      return is_transposed ? view.Transposed() : view;
    };
    const auto multiply = [&](int lhs_part, int rhs_part) {
      return Multiply(d.columns, d.rows, depth(), transposed(b, rhs.data() + rhs_part, transposes_b()),
                      transposed(a, lhs.data() + lhs_part, transposes_a()));
    };
    if (parts == 1) return multiply(0, 0);
    const std::array terms = {multiply(0, 0), multiply(1, 1), multiply(0, 1), multiply(1, 0)};
    std::vector<double> product;
    for (size_t i = 0; i < terms[0].size(); ++i) {
      product.insert(product.end(), {terms[0][i] - terms[1][i], terms[2][i] + terms[3][i]});
    }
    return product;
  }

  void Run(double alpha, const void* a_data, const void* b_data, double beta, const void* c_data,
           void* d_data) const {
    const std::vector<double> lhs = a.Load(a_data), rhs = b.Load(b_data);
    const std::vector<double> addend = beta != 0 ? c.Load(c_data) : std::vector<double>();
    const std::vector<double> shifts = Widen(bias_type, bias, epilogue & kBiasBit ? d.rows : 0);
    const double scale = alpha * ScaleAt(a_scale) * ScaleAt(b_scale), result_scale = ScaleAt(d_scale);
    const int64_t parts = IsComplex(d.type) ? 2 : 1;
    double largest = 0;
    for (int64_t matrix = 0; matrix < d.batch; ++matrix) {
      std::vector<double> product = Product(lhs, rhs, matrix);
      for (int64_t column = 0; column < d.columns; ++column) {
        const absl::Span<double> z(product.data() + column * parts * d.rows, parts * d.rows);
        for (size_t i = 0; i < z.size(); ++i) {
          z[i] *= scale;
          if (beta != 0) z[i] += beta * addend[parts * c.OffsetOf(matrix, column) + i];
          if (!shifts.empty()) z[i] += shifts[i];
        }
        if (epilogue & kAuxBit) aux_layout.StoreColumn(z.data(), matrix, column, aux);
        for (double& number : z) {
          if ((epilogue & kReluBit) && number <= 0) number = 0;
          if (epilogue & kGeluBit) number = Gelu(number);
          if (std::abs(number) > largest || std::isnan(number)) largest = std::abs(number);
          number *= result_scale;
        }
        d.StoreColumn(z.data(), matrix, column, d_data);
      }
    }
    if (amax != nullptr) *amax = largest;
  }
};

template <const BlasLtDialect& kDialect>
int CreateHandle(void** handle) {
  *handle = const_cast<BlasLtDialect*>(&kDialect);
  return kSuccess;
}

int CreateLayout(void** layout, int type, uint64_t rows, uint64_t columns, int64_t column_stride) {
  *layout = new Descriptor{.type = type,
                           .rows = static_cast<int64_t>(rows),
                           .columns = static_cast<int64_t>(columns),
                           .column_stride = column_stride};
  return kSuccess;
}

int CreateOperation(void** operation, int compute_type, int scale_type) {
  *operation = new Descriptor{.type = scale_type, .compute_type = compute_type};
  return kSuccess;
}

int SetAttribute(void* descriptor, int attribute, const void* value, size_t size) {
  if (attribute < 0) return kInvalidValue;
  static_cast<Descriptor*>(descriptor)->attributes[attribute].assign(static_cast<const char*>(value), size);
  return kSuccess;
}

// What an algorithm's bytes hold.
struct Algorithm {
  uint32_t workspace_bytes;
  uint32_t alignments[4];
};

int FindAlgorithms(void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference,
                   int capacity, void* results, int* count) {
  const Call call(handle, operation, {a, b, c, d});
  if (const Code code = call.Check(); code != kSuccess) return code;
  AttributeReader reader(preference);
  const uint64_t limit = reader.Take<uint64_t>(call.dialect.workspace_limit);
  Algorithm algorithm = {};
  for (int i = 0; i < 4; ++i) {
    algorithm.alignments[i] = reader.Take<uint32_t>(call.dialect.alignments[i], call.is_amd() ? 16 : 256);
  }
  // The library would offer algorithms that lose the f32 sums, which the references must not hide.
  const bool keeps_sums = reader.Take<uint32_t>(call.dialect.split_sums) == kSplitSumsInComputeType;
  if (!reader.TookAll() || (!call.is_amd() && IsNarrowFloat(call.d.type) && !keeps_sums))
    return kInvalidValue;
  const bool is_small = call.d.batch * call.d.rows * call.d.columns <= kLargestWithChoice / call.depth();
  *count = std::min(capacity, is_small && limit >= kWorkspaceBytes ? 2 : 1);
  auto* result = static_cast<std::byte*>(results);
  for (int i = 0; i < *count; ++i, result += call.dialect.algorithm_bytes + sizeof(HeuristicTail)) {
    algorithm.workspace_bytes = i * kWorkspaceBytes;
    const HeuristicTail tail = {.workspace_bytes = algorithm.workspace_bytes, .status = kSuccess};
    std::memcpy(result, &algorithm, sizeof(algorithm));
    std::memcpy(result + call.dialect.algorithm_bytes, &tail, sizeof(tail));
  }
  return kSuccess;
}

int Matmul(void* handle, void* operation, const void* alpha, const void* a, void* a_layout, const void* b,
           void* b_layout, const void* beta, const void* c, void* c_layout, void* d, void* d_layout,
           const void* algorithm_bytes, void* workspace, size_t workspace_bytes, void* stream) {
  const Call call(handle, operation, {a_layout, b_layout, c_layout, d_layout});
  if (const Code code = call.Check(); code != kSuccess) return code;
  Algorithm algorithm;
  std::memcpy(&algorithm, algorithm_bytes, sizeof(algorithm));
  const std::vector<double> alphas = Widen(call.scale_type, alpha, 1),
                            betas = Widen(call.scale_type, beta, 1);
  if (workspace_bytes < algorithm.workspace_bytes || !IsAligned(workspace, 256) ||
      (c == nullptr && betas[0] != 0) || (c == d && call.c.type != call.d.type)) {
    return kInvalidValue;
  }
  const std::array<const void*, 4> matrices = {a, b, c, d};
  for (int i = 0; i < 4; ++i) {
    if (!IsAligned(matrices[i], algorithm.alignments[i])) return kNotSupported;
  }
  if (IsComplex(call.scale_type) && (alphas[1] != 0 || betas[1] != 0)) return kNotSupported;
  return Enqueue(stream, [=] {
    Spoil(workspace, algorithm.workspace_bytes);
    call.Run(alphas[0], a, b, betas[0], c, d);
  });
}

}  // namespace
}  // namespace reference

template <>
absl::StatusOr<BlasLtApi> ReferenceApi(Vendor vendor) {
  using reference::Descriptor;
  const bool is_amd = vendor == Vendor::kAmd;
  return BlasLtApi{
      .name = is_amd ? "The emulator's hipBLASLt" : "The emulator's cuBLASLt",
      .dialect = is_amd ? &kHipblasLt : &kCublasLt,
      .Create = is_amd ? reference::CreateHandle<kHipblasLt> : reference::CreateHandle<kCublasLt>,
      .MatrixLayoutCreate = reference::CreateLayout,
      .MatrixLayoutSetAttribute = reference::SetAttribute,
      .MatrixLayoutDestroy = reference::Destroy<Descriptor>,
      .MatmulDescCreate = reference::CreateOperation,
      .MatmulDescSetAttribute = reference::SetAttribute,
      .MatmulDescDestroy = reference::Destroy<Descriptor>,
      .MatmulPreferenceCreate = reference::Create<Descriptor>,
      .MatmulPreferenceSetAttribute = reference::SetAttribute,
      .MatmulPreferenceDestroy = reference::Destroy<Descriptor>,
      .MatmulAlgoGetHeuristic = reference::FindAlgorithms,
      .Matmul = reference::Matmul,
  };
}

}  // namespace kiln::libraries
