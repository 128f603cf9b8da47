// Parses a module: its header, and its list of computations.
#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/hlo/text.h"
#include "xla/hlo/text/attributes.h"
#include "xla/hlo/text/body_parser.h"
#include "xla/hlo/verifier.h"

namespace kiln {
namespace text {
namespace {

// Parses every computation, and returns the entry: the last one, unless another is marked.
const Definition* ParseComputations(Scanner& scanner, const StackFrames& frames, const Module& module,
                                    Definitions& definitions) {
  const Definition* entry = nullptr;
  bool has_entry = false;
  do {
    const bool is_entry = scanner.EatKeyword("ENTRY");
    const size_t start = scanner.Position();
    if (is_entry && has_entry) scanner.Fail("this module already has an ENTRY");
    const std::string_view name = scanner.Name();
    // The signature only repeats what the body says.
    if (scanner.Sees("(")) {
      scanner.List("(", ")", [&] {
        scanner.Name();
        scanner.Expect(":");
        ParseShape(scanner);
      });
      scanner.Expect("->");
      ParseShape(scanner);
    }
    const auto [place, is_new] = definitions.emplace(name, ParseBody(scanner, definitions, frames, module));
    if (!is_new) scanner.FailAt(start, "computation '", name, "' is defined twice");
    FieldReader::Trailing(scanner);
    if (!scanner.ok()) return nullptr;
    place->second.computation->name = name;
    place->second.start = start;
    if (is_entry || !has_entry) entry = &place->second;
    has_entry |= is_entry;
  } while (!scanner.AtEnd());
  return entry;
}

// The parser shares a computation among all its uses, since copies could multiply beyond any limit. This
// gives each use but a call a copy of its own. `is_callee` has the computations that are done, by their first
// use.
void CopySharedRegions(Computation& computation, absl::flat_hash_map<const Computation*, bool>& is_callee) {
  for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
    const bool is_call = instruction->opcode == Opcode::kCall;
    for (std::shared_ptr<Computation>& region : instruction->regions) {
      const auto [first_use, is_new] = is_callee.emplace(region.get(), is_call);
      if (is_new) {
        CopySharedRegions(*region, is_callee);
      } else if (!is_call || !first_use->second) {
        region = region->Clone();
      }
    }
  }
}

void ParseInto(Scanner& scanner, Module& module) {
  const size_t start = scanner.Position();
  if (scanner.EatKeyword("HloModule")) module.name = scanner.Name();
  FieldReader header = FieldReader::Trailing(scanner);
  ReadDevices(header, scanner, module);
  if (!scanner.Check(start, VerifyDeviceCount(module))) return;
  StackFrames frames;
  frames.ParseTables(scanner);
  Definitions definitions;
  const Definition* entry = ParseComputations(scanner, frames, module, definitions);
  if (entry == nullptr) return;
  module.entry = entry->computation;
  ReadBoundary(header, entry->result, entry->parameters, module);
  if (!scanner.Check(entry->start, VerifyLimits(module))) return;
  absl::flat_hash_map<const Computation*, bool> is_callee;
  CopySharedRegions(*module.entry, is_callee);
  scanner.Check(start, VerifyStructure(module));  // By now only the header can be at fault.
}

}  // namespace
}  // namespace text

absl::StatusOr<Module> ParseModule(std::string_view source, std::string_view file_name) {
  text::Scanner scanner(source, file_name);
  Module module;
  text::ParseInto(scanner, module);
  KILN_RETURN_IF_ERROR(scanner.status());
  return module;
}

}  // namespace kiln
