// The text form of the kernel IR.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "xla/kernel/program.h"

namespace kiln {

std::string ToText(const Index& index);

// Names arrays by their order of appearance, which is left in `arrays`. Steps that do the same to different
// arrays of the same types and sizes have the same text, and the text alone determines their code.
std::string ToCanonicalText(const Program& program, absl::Span<const Step> steps,
                            std::vector<ArrayId>& arrays);

}  // namespace kiln
