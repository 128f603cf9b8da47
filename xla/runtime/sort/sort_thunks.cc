#include "xla/runtime/sort/sort_thunks.h"

#include <limits>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/base/status.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/sort/sort_rows.h"
#include "xla/runtime/sort/stable_order.h"
#include "xla/runtime/sort/top_k.h"

namespace kiln {
namespace {

absl::Status StatusOf(bool had_memory) {
  return had_memory ? absl::OkStatus()
                    : absl::ResourceExhaustedError("out of memory for the working space of a sort");
}

int64_t RowCount(const Shape& shape) {
  return Product(DimensionSpan(shape.dimensions).first(shape.rank() - 1));
}

class SortThunk final : public Thunk {
 public:
  explicit SortThunk(const std::vector<Shape>& shapes)
      : rows_(RowCount(shapes[0])), length_(shapes[0].dimensions.back()) {
    for (const Shape& shape : shapes) element_sizes_.push_back(ByteWidth(shape.type));
  }

  absl::Status Execute(void* const* buffers, RunState&) const override {
    absl::InlinedVector<sort::Operand, 4> operands;
    for (size_t i = 0, count = element_sizes_.size(); i < count; ++i) {
      operands.push_back({buffers[i], buffers[count + i], element_sizes_[i]});
    }
    return StatusOf(sort::SortRows(operands, rows_, length_));
  }

 private:
  int64_t rows_, length_;
  std::vector<int> element_sizes_;
};

class TopKThunk final : public Thunk {
 public:
  explicit TopKThunk(const sort::TopKProblem& problem) : problem_(problem) {}

  absl::Status Execute(void* const* buffers, RunState&) const override {
    return StatusOf(sort::SelectTopK(problem_, buffers[0], buffers[1], static_cast<int32_t*>(buffers[2])));
  }

 private:
  sort::TopKProblem problem_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Thunk>> MakeSortThunk(const proto::SortThunk& sort) {
  std::vector<Shape> shapes;
  for (const proto::Shape& operand : sort.operands()) {
    KILN_ASSIGN_OR_RETURN(shapes.emplace_back(), FromProto(operand));
    if (shapes.back().rank() == 0 || shapes.back().dimensions != shapes[0].dimensions) {
      return InvalidArgument("cannot sort ", shapes.back(), " by keys ", shapes[0]);
    }
  }
  if (shapes.empty() || !IsUnsigned(shapes[0].type) || BitWidth(shapes[0].type) < 32) {
    return InvalidArgument("a sort's first operand must hold u32 or u64 keys");
  }
  if (shapes[0].dimensions.back() - 1 > std::numeric_limits<sort::Position>::max()) {
    return Unimplemented("sorting more than 2^32 elements in a row, as in ", shapes[0]);
  }
  return std::make_unique<SortThunk>(shapes);
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeTopKThunk(const proto::TopKThunk& top_k) {
  KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(top_k.operand()));
  if (shape.rank() == 0 || IsComplex(shape.type) || BitWidth(shape.type) < 32 || top_k.k() < 0 ||
      top_k.k() > shape.dimensions.back()) {
    return InvalidArgument("cannot take the top ", top_k.k(), " of ", shape);
  }
  return std::make_unique<TopKThunk>(sort::TopKProblem{IsUnsigned(shape.type), IsFloat(shape.type),
                                                       ByteWidth(shape.type), RowCount(shape),
                                                       shape.dimensions.back(), top_k.k(), top_k.largest()});
}

}  // namespace kiln
