// How shardings and groups of devices are written. See fields.h for what a form is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/hlo/sharding.h"
#include "xla/hlo/text/scanner.h"

namespace kiln::text {

struct GroupsForm {  // {{0,2},{1,3}}, or XLA's [2,2]<=[2,2]T(1,0)
  static std::string Print(const DeviceGroups& groups);
  static void Parse(Scanner& scanner, DeviceGroups& groups);
};

struct MeshAxesForm {  // [2@4,2@1]: each size, at its stride.
  static std::string Print(const MeshAxes& axes);
  static void Parse(Scanner& scanner, MeshAxes& axes);
};

struct ShardingForm {  // {[2@2][?] unreduced=[2@1]}: the axes of each dimension, and '?' if it is open.
  static std::string Print(const Sharding& sharding);
  static void Parse(Scanner& scanner, Sharding& sharding);
};

// One of XLA's: {replicated}, {maximal device=0}, {devices=[2,1,2]<=[4] last_tile_dim_replicate}, ...
struct XlaSharding {
  std::optional<TileAssignment> tiled;  // Without the manual dimension, if any, which is then in `manual`.
  MeshAxes manual;
  bool is_manual = false;  // In every axis.
  bool is_unknown = false;
  int64_t only_device = -1;

  absl::StatusOr<Sharding> For(int64_t rank) const;
};
std::vector<XlaSharding> ParseXlaShardings(Scanner& scanner);  // One, or those of a tuple.

}  // namespace kiln::text
