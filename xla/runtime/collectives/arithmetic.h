// The element-wise arithmetic of reducing collectives on the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "xla/base/element_type.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::collectives {

// Combines bytes [begin, end) of two or more sources, from first to last, and writes the outcome to every
// target. A target may be one of the sources. Floats of 16 bits are combined as f32 and rounded once.
using Combiner = void (*)(absl::Span<const std::byte* const> sources, absl::Span<std::byte* const> targets,
                          int64_t begin, int64_t end);

// Null for what the compiler must express in other terms: see xla/passes/canonicalize_collectives.h.
Combiner CombinerOf(ElementType type, proto::CollectiveThunk::Reduction reduction);

}  // namespace kiln::collectives
