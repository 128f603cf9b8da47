// Between Kiln's own types and their messages in artifact.proto.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/foreign_attribute.h"
#include "xla/base/shape.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

proto::Shape ToProto(const Shape& shape);
absl::StatusOr<Shape> FromProto(const proto::Shape& message);

std::string_view BytesOf(const Literal& literal);
absl::StatusOr<Literal> LiteralFromProto(const proto::Shape& message, std::string_view bytes);

proto::Dictionary ToProto(const ForeignDictionary& dictionary);
absl::StatusOr<ForeignDictionary> FromProto(const proto::Dictionary& message);

// The shapes are those that the target is told: in the program's dimension order, whatever the layout. The
// thunk needs an input for each operand and an output for each result, tokens included.
proto::CustomCallThunk DescribeCustomCall(std::string_view target, int64_t api_version,
                                          const ForeignDictionary& attributes, std::string_view opaque,
                                          absl::Span<const Shape> operands, absl::Span<const Shape> results);

// What the thunk is, in a word or two: "kernel_3 x16" has 16 tasks.
std::string KindText(const proto::Thunk& thunk);

}  // namespace kiln
