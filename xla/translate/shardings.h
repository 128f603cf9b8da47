// Shardy's and GSPMD's annotations. Each becomes a kShard instruction, or a sharding of the module.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"
#include "xla/translate/operations.h"

namespace kiln {

// For a program of several partitions.
class ShardingImporter {
 public:
  explicit ShardingImporter(Module* module) : module_(*module) {}

  void AddMesh(const VhloOperation& definition) {
    meshes_[definition.String("sym_name")] = definition.Get("mesh");
  }

  // What an operation's, argument's or result's attributes say of its value `index`. Open if nothing.
  absl::StatusOr<Sharding> Read(const VhloAttributes& attributes, size_t index, int64_t rank);
  // The device that is to run an operation alone, or -1.
  int64_t OnlyDevice(const VhloAttributes& attributes) const;
  // Constrains `values` as the attributes say.
  absl::Status Constrain(Builder& builder, const VhloAttributes& attributes, absl::Span<Value> values);

  // Nothing if the operation is no annotation.
  std::optional<absl::StatusOr<Values>> Translate(Translation& translation);

  // Takes the operands of a manual computation inside, or its results outside.
  absl::StatusOr<Values> Cross(Builder& builder, const VhloOperation& manual, Placement::Kind kind,
                               ValueSpan values);

 private:
  struct Mesh {
    llvm::StringMap<MeshAxis> axes;
    std::vector<int64_t> devices;
  };

  mlir::Attribute Resolve(mlir::Attribute mesh) const;
  absl::StatusOr<Mesh> ReadMesh(mlir::Attribute mesh);
  absl::StatusOr<Sharding> ReadShardy(mlir::Attribute sharding, int64_t rank);
  absl::StatusOr<Values> TranslateConstraint(Translation& translation);
  absl::StatusOr<Values> TranslateGspmd(Translation& translation, std::string_view target);

  Module& module_;
  llvm::StringMap<mlir::Attribute> meshes_;
  llvm::DenseMap<mlir::Attribute, Sharding> known_;
};

}  // namespace kiln
