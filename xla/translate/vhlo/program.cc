#include "xla/translate/vhlo/program.h"

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "xla/base/limits.h"
#include "xla/base/status.h"
#include "xla/translate/vhlo/attributes.h"
#include "xla/translate/vhlo/properties.h"
#include "xla/translate/vhlo/tables.h"
#include "xla/translate/vhlo/types.h"

namespace kiln::vhlo {
namespace {

// Which parts an operation has.
enum Part : uint8_t {
  kHasAttributes = 1,
  kHasResults = 2,
  kHasOperands = 4,
  kHasSuccessors = 8,
  kHasRegions = 16,
  kHasUseOrders = 32,
  kHasProperties = 64,
};

constexpr size_t kLongestName = 128;

// The order in which MLIR happened to list the uses of some of `value_count` values.
void SkipUseOrders(Cursor& cursor, size_t value_count) {
  cursor.Repeat(value_count > 1 ? cursor.Number() : 1, [&] {
    if (value_count > 1) cursor.Number();
    cursor.Repeat(cursor.FlaggedNumber().number, [&] { cursor.Number(); });
  });
}

}  // namespace

class Program::Reader {
 public:
  explicit Reader(std::string_view bytecode)
      : tables_(Tables::Read(Cursor(bytecode, &status_))), unclaimed_variables_(tables_.operations.size()) {}

  absl::Status Read() {
    Cursor cursor(tables_.operations, &status_);
    Scope scope;
    ReadBlock(cursor, top_, scope);
    KILN_RETURN_IF_ERROR(status_);
    KILN_REQUIRE(top_.operations.size() == 1 && module().regions.size() == 1,
                 "The bytecode must hold one module");
    return absl::OkStatus();
  }

  const Operation& module() const { return *top_.operations[0]; }
  const Tables& tables() const { return tables_; }

 private:
  struct Name {
    std::string text;  // As in Operation.
    std::string_view properties;
  };
  // Variables are numbered from the start of the nearest region that is isolated from those around it. Each
  // region has a range of numbers, which it defines in order.
  struct Scope {
    size_t origin = 0, next = 0, end = 0;  // In `visible_`.
  };

  const Name& NameAt(Cursor& cursor, uint64_t position) {
    const auto [found, is_new] = names_.try_emplace(position);
    const Tables::Entry* const entry = cursor.Find(tables_.operation_names, position, "kind of operation");
    if (!is_new || entry == nullptr) return found->second;
    const std::string full = absl::CHexEscape(
        absl::StrCat(entry->dialect.substr(0, kLongestName), ".", entry->bytes.substr(0, kLongestName)));
    const std::optional<std::string_view> properties = PropertiesOf(full);
    if (!properties) cursor.Fail("this Kiln knows other versions of the operation ", full);
    std::string_view text = full;
    if (absl::ConsumePrefix(&text, "vhlo.")) text = text.substr(0, text.rfind("_v"));
    return found->second = {std::string(text), properties.value_or("")};
  }

  // Equal properties are stored once, even for operations of different kinds.
  const Attribute& ReadProperties(Cursor& cursor, const Name& name) {
    const uint64_t position = cursor.Number();
    const Attribute*& known = properties_[{&name, position}];
    if (known == nullptr) {
      const std::string_view* const bytes = cursor.Find(tables_.properties, position, "list of properties");
      known = &attributes_.ReadProperties(cursor.Over(bytes != nullptr ? *bytes : ""), name.properties);
    }
    return *known;
  }

  const Variable* Define(Cursor& cursor, Variable variable, Scope& scope) {
    const Variable* const defined = &variables_.emplace_back(variable);
    if (scope.next == scope.end) cursor.Fail("a region miscounts its values");
    if (cursor.ok()) visible_[scope.next++] = defined;
    return defined;
  }

  const Variable* ReadOperand(Cursor& cursor, const Scope& scope) {
    const uint64_t number = cursor.Number();
    const Variable* const variable =
        number < scope.end - scope.origin ? visible_[scope.origin + number] : nullptr;
    if (variable == nullptr) cursor.Fail("an operand is not defined before it is used");
    return variable;
  }

  // Returns which parts it has, of which the regions are still to be read.
  uint8_t ReadOperation(Cursor& cursor, Operation& operation, Scope& scope) {
    const Name& name = NameAt(cursor, cursor.Number());
    const uint8_t parts = cursor.Byte();
    operation.name = name.text;
    operation.location = cursor.Number();
    const Attribute* const others = parts & kHasAttributes ? &attributes_.Read(cursor) : nullptr;
    static_cast<NamedAttributes&>(operation) =
        NamedAttributes(parts & kHasProperties ? ReadProperties(cursor, name) : no_properties_, others);
    absl::InlinedVector<const Type*, 2> types;
    if (parts & kHasResults) cursor.List([&] { types.push_back(&types_.Read(cursor)); });
    if (parts & kHasOperands) cursor.List([&] { operation.operands.push_back(ReadOperand(cursor, scope)); });
    if (parts & kHasSuccessors) cursor.Fail("StableHLO has no jumps");
    if (parts & kHasUseOrders) SkipUseOrders(cursor, types.size());
    for (const Type* type : types) operation.results.push_back(Define(cursor, {type, &operation}, scope));
    return parts;
  }

  void ReadArguments(Cursor& cursor, Region& region, Scope& scope) {
    cursor.List([&] {
      const auto [type, has_location] = tables_.version >= kOptionalLocations
                                            ? cursor.FlaggedNumber()
                                            : Cursor::Flagged{cursor.Number(), true};
      if (has_location) cursor.Number();
      region.arguments.push_back(Define(cursor, {&types_.At(cursor, type), nullptr}, scope));
    });
    if (tables_.version >= kUseOrders && cursor.Byte() != 0) SkipUseOrders(cursor, region.arguments.size());
  }

  void ReadBlock(Cursor& cursor, Region& region, Scope& scope) {
    const auto [count, has_arguments] = cursor.FlaggedNumber();
    if (has_arguments) ReadArguments(cursor, region, scope);
    cursor.Repeat(count, [&] {
      Operation& operation = operations_.emplace_back();
      region.operations.push_back(&operation);
      if (ReadOperation(cursor, operation, scope) & kHasRegions) ReadRegions(cursor, operation, scope);
    });
  }

  void ReadRegions(Cursor& outer, Operation& operation, const Scope& scope) {
    constexpr int kModuleAndFunction = 2;
    if (++depth_ > kMaxRegionDepth + kModuleAndFunction) {
      outer.Fail("regions nest more than ", kMaxRegionDepth, " deep");
    }
    const auto [count, is_isolated] = outer.FlaggedNumber();
    const bool has_section = is_isolated && tables_.version >= kIsolatedSections;
    Cursor section = has_section ? tables_.NestedOperations(outer) : outer;
    Cursor& cursor = has_section ? section : outer;
    cursor.Repeat(count, [&] {
      ReadRegion(cursor, operation.regions.emplace_back(), is_isolated ? scope.end : scope.origin);
    });
    --depth_;
  }

  void ReadRegion(Cursor& cursor, Region& region, size_t origin) {
    const uint64_t block_count = cursor.Number();
    if (block_count == 0) return;
    if (block_count > 1) return cursor.Fail("a region has several blocks");
    const uint64_t variable_count = cursor.Number();
    if (variable_count > unclaimed_variables_) return cursor.Fail("a region miscounts its values");
    unclaimed_variables_ -= variable_count;
    const size_t start = visible_.size();
    Scope scope{origin, start, start + variable_count};
    visible_.resize(scope.end);
    ReadBlock(cursor, region, scope);
    visible_.resize(start);
  }

  absl::Status status_;
  const Tables tables_;
  TypeDecoder types_{tables_};
  AttributeDecoder attributes_{tables_, &types_};
  const Attribute no_properties_;
  absl::node_hash_map<uint64_t, Name> names_;
  absl::flat_hash_map<std::pair<const Name*, uint64_t>, const Attribute*> properties_;

  // Flat lists own the tree, so that destroying it takes no recursion.
  std::deque<Operation> operations_;
  std::deque<Variable> variables_;
  Region top_;

  std::vector<const Variable*> visible_;  // Null until defined.
  uint64_t unclaimed_variables_;          // Each takes at least a byte.
  int depth_ = 0;
};

absl::StatusOr<Program> Program::Read(std::string_view bytecode) {
  KILN_REQUIRE(bytecode.starts_with(kMagic), "The program is not MLIR bytecode");
  auto reader = std::make_unique<Reader>(bytecode);
  KILN_RETURN_IF_ERROR(reader->Read());
  return Program(std::move(reader));
}

bool Program::HasString(std::string_view bytecode, std::string_view text) {
  absl::Status status;
  return bytecode.starts_with(kMagic) &&
         absl::c_linear_search(Tables::Read(Cursor(bytecode, &status)).strings, text);
}

Program::Program(std::unique_ptr<Reader> reader) : reader_(std::move(reader)) {}
Program::Program(Program&&) noexcept = default;
Program::~Program() = default;

const Operation& Program::module() const { return reader_->module(); }

const Operation* Program::Main() const {
  const Operation* main = nullptr;
  for (const Operation* definition : module().regions[0].operations) {
    if (definition->is_function() && definition->String("sym_name") == "main") main = definition;
  }
  return main;
}

std::optional<Place> Program::Locate(const Operation& operation) const {
  return vhlo::Locate(reader_->tables(), operation.location);
}

}  // namespace kiln::vhlo
