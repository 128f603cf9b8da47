// Shapes in protobuf messages. The manifest has a message of its own for them, since it outlives the
// program's.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "xla/base/limits.h"
#include "xla/base/shape.h"
#include "xla/base/status.h"

namespace kiln::format {

template <typename Message>
void WriteShape(const Shape& shape, Message& message) {
  message.set_element_type(static_cast<int32_t>(shape.type));
  message.mutable_dimensions()->Assign(shape.dimensions.begin(), shape.dimensions.end());
}

template <typename Message>
absl::StatusOr<Shape> ReadShape(const Message& message) {
  KILN_REQUIRE(static_cast<uint32_t>(message.element_type()) <= static_cast<uint32_t>(ElementType::kToken),
               "the artifact has an element type that this Kiln lacks; install a later Kiln");
  Shape shape{static_cast<ElementType>(message.element_type()),
              Dimensions(message.dimensions().begin(), message.dimensions().end())};
  KILN_RETURN_IF_ERROR(CheckLimits(shape));
  return shape;
}

}  // namespace kiln::format
