#pragma once

#include "xla/hlo/ir.h"
#include "xla/kernel/program.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

// Fills in what a caller sees of a program: its name, parameters, results and aliases.
void DescribeInterface(const Module& module, const Program& program, proto::Program& description);

}  // namespace kiln
