// Reads StableHLO's portable form, which is MLIR bytecode in the VHLO dialect, without either project's code.
// Any bytes give a tree or an error, in time and memory that are proportional to their number.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/translate/vhlo/locations.h"
#include "xla/translate/vhlo/tree.h"

namespace kiln::vhlo {

// Owns the tree, and refers to the bytecode. Every operand is defined before it is used.
class Program {
 public:
  static absl::StatusOr<Program> Read(std::string_view bytecode);
  // Whether any name or attribute is `text`, which is much quicker to tell than to read the program.
  static bool HasString(std::string_view bytecode, std::string_view text);

  Program(Program&&) noexcept;
  ~Program();

  const Operation& module() const;  // Has one region.
  const Operation* Main() const;    // The function of that name, or null.
  std::optional<Place> Locate(const Operation& operation) const;

 private:
  class Reader;
  explicit Program(std::unique_ptr<Reader> reader);

  std::unique_ptr<Reader> reader_;
};

}  // namespace kiln::vhlo
