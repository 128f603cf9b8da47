// One collective of a program, checked and ready to perform.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/element_type.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::collectives {

using Kind = proto::CollectiveThunk::Kind;
using Reduction = proto::CollectiveThunk::Reduction;
using Group = std::vector<int>;  // Device numbers.

// The positions of a ragged all-to-all's buffers.
enum RaggedBuffer : int {
  kRows,
  kInitial,
  kInputOffsets,
  kSendSizes,
  kOutputOffsets,
  kReceiveSizes,
  kResult
};

struct Operation {
  // An input and its output. A ragged all-to-all has one.
  struct Piece {
    ElementType type;
    int64_t input_size, output_size;  // In bytes.
  };

  // `thunk` names only buffers that the program has.
  static absl::StatusOr<Operation> Make(const proto::Thunk& thunk, const proto::Program& program);

  bool reduces() const {
    return kind == proto::CollectiveThunk::ALL_REDUCE || kind == proto::CollectiveThunk::REDUCE_SCATTER;
  }

  Kind kind;
  Reduction reduction;
  std::vector<Group> groups;
  std::vector<Piece> pieces;
  std::vector<int> left_out;  // The devices that receive nothing, and so get zeros.
  int64_t row_size = 0;       // Of a ragged all-to-all, in bytes,
  int64_t slice_count = 0;    // and the length of its arrays of offsets and sizes.
  bool is_overlapped = false;
  int transfer = 0;
  uint64_t signature = 0;  // The same in every process that runs this collective of this program.
};

int DeviceCount(const proto::Program& program);

}  // namespace kiln::collectives
