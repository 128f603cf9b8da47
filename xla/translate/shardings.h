// Shardy's and GSPMD's annotations. Each becomes a kShard instruction, or a sharding of the module.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "xla/hlo/text/shardings.h"
#include "xla/translate/translation.h"

namespace kiln {

// For a program of several partitions.
class ShardingImporter {
 public:
  ShardingImporter(Module* module, Budget* budget) : module_(*module), budget_(*budget) {}

  void AddMesh(const vhlo::Operation& definition) {
    definitions_[definition.String("sym_name")] = &definition.Get("mesh");
  }

  // What an operation's, argument's or result's attributes say of its value `index`. Open if nothing.
  absl::StatusOr<Sharding> Read(const vhlo::NamedAttributes& attributes, size_t index, int64_t rank);
  // The device that is to run an operation alone, or -1.
  absl::StatusOr<int64_t> OnlyDevice(const vhlo::NamedAttributes& attributes);
  // Constrains `values` as the attributes say.
  absl::Status Constrain(Builder& builder, const vhlo::NamedAttributes& attributes, absl::Span<Value> values);

  static bool IsAnnotation(const vhlo::Operation& operation);
  absl::StatusOr<Values> Translate(Translation& translation);  // An annotation.

  // Takes the operands of a manual computation inside, or its results outside.
  absl::StatusOr<Values> Cross(Builder& builder, const vhlo::Operation& manual, Placement::Kind kind,
                               ValueSpan values);

 private:
  struct Mesh {
    absl::flat_hash_map<std::string_view, MeshAxis> axes;
    std::vector<int64_t> devices;
  };

  const vhlo::Attribute& Resolve(const vhlo::Attribute& mesh) const;
  absl::StatusOr<const Mesh*> ReadMesh(const vhlo::Attribute& reference);
  absl::StatusOr<Sharding> ReadShardy(const vhlo::Attribute& attribute, int64_t rank);
  absl::StatusOr<const text::XlaSharding*> ReadGspmd(const vhlo::NamedAttributes& attributes, size_t index);
  absl::StatusOr<Sharding> Convert(const text::XlaSharding& written, int64_t rank);
  absl::StatusOr<Value> Place(Builder& builder, Value value, Placement placement);
  absl::StatusOr<Values> TranslateConstraint(Translation& translation);
  absl::StatusOr<Values> TranslateGspmd(Translation& translation, std::string_view target);

  Module& module_;
  Budget& budget_;
  absl::flat_hash_map<std::string_view, const vhlo::Attribute*> definitions_;  // Of meshes, by name.
  // Each attribute is read once, since that takes time in proportion to the devices.
  absl::node_hash_map<const vhlo::Attribute*, Mesh> meshes_;
  absl::flat_hash_map<const vhlo::Attribute*, Sharding> shardy_;
  absl::flat_hash_map<const vhlo::Attribute*, std::vector<text::XlaSharding>> gspmd_;
  absl::flat_hash_map<std::pair<const text::XlaSharding*, int64_t>, Sharding> converted_;  // And the rank.
};

}  // namespace kiln
