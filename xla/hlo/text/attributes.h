// The names and forms of each operation's attributes, described once for the parser and the printer.
#pragma once

#include <string_view>

#include "absl/types/span.h"
#include "xla/hlo/ir.h"
#include "xla/hlo/text/fields.h"
#include "xla/hlo/text/tree.h"

namespace kiln::text {

void WriteAttributes(FieldWriter& fields, const Instruction& instruction);
// `operands` is the tuple of the instruction's operands, as the text nests them.
Attributes ReadAttributes(FieldReader& fields, Opcode opcode, const Tree& result, const Tree& operands);

// The attribute that names each region. A conditional has one, which lists them all.
absl::Span<const std::string_view> RegionAttributes(Opcode opcode);

void WriteLocation(FieldWriter& fields, const SourceLocation& location);
SourceLocation ReadLocation(FieldReader& fields);

// The donations and memory kinds in a module's first line.
void WriteBoundary(FieldWriter& fields, const Module& module);
void ReadDevices(FieldReader& fields, Scanner& scanner, Module& module);  // What instructions depend on.
void ReadBoundary(FieldReader& fields, const Tree& result, const Tree& parameters, Module& module);

}  // namespace kiln::text
