#include "xla/hlo/text/shardings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "xla/base/status.h"

namespace kiln::text {
namespace {

bool CountsDevices(const Dimensions& sizes) {
  int64_t count = 1;
  return sizes.size() <= kMaxRank && std::ranges::all_of(sizes, [&](int64_t size) {
           return size > 0 && size <= kMaxDevices && (count *= size) <= kMaxDevices;
         });
}

// Reads "[2,2]0,2,1,3" or "[2,2]<=[2,2]T(1,0)", an array of devices.
std::vector<int64_t> ParseDeviceArray(Scanner& scanner, Dimensions& sizes) {
  const size_t start = scanner.Position();
  sizes = scanner.Integers("[", "]");
  std::vector<int64_t> devices;
  if (scanner.Eat("<=")) {
    const Dimensions mesh = scanner.Integers("[", "]");
    const Dimensions order = scanner.Eat("T") ? scanner.Integers("(", ")") : Sequence(std::ssize(mesh));
    if (CountsDevices(mesh) && std::ranges::is_permutation(order, Sequence(std::ssize(mesh)))) {
      const Dimensions strides = RowMajorStrides(mesh);
      devices = {0};
      for (const int64_t axis : order) {
        if (mesh[axis] == 1) continue;
        for (const int64_t major : std::exchange(devices, {})) {
          for (int64_t digit = 0; digit < mesh[axis]; ++digit) {
            devices.push_back(major + digit * strides[axis]);
          }
        }
      }
    }
  } else {
    do devices.push_back(scanner.Integer());
    while (scanner.Eat(","));
  }
  if (!CountsDevices(sizes) || Product(sizes) != std::ssize(devices)) {
    scanner.FailAt(start, "these devices do not fill their array");
  }
  return devices;
}

void ParseAxis(Scanner& scanner, MeshAxes& axes) {
  const int64_t size = scanner.Integer();
  scanner.Expect("@");
  const int64_t stride = scanner.Integer();
  if (!CountsDevices({size, stride}) || !CountsDevices({size, PartCount(axes)})) {
    return scanner.Fail("a mesh has from 1 to ", kMaxDevices, " devices");
  }
  Append(axes, {stride, size});
}

std::string AxesText(const MeshAxes& axes, bool is_open) {
  const std::string list = absl::StrJoin(axes, ",", [](std::string* text, const MeshAxis& axis) {
    absl::StrAppend(text, axis.size, "@", axis.stride);
  });
  return absl::StrCat("[", list, !is_open ? "" : axes.empty() ? "?" : ",?", "]");
}

// XLA lists the kinds of the last few dimensions, in any order.
void TakeOffLastDimensions(Scanner& scanner, const std::vector<std::string_view>& kinds,
                           XlaSharding& sharding) {
  TileAssignment& tiled = *sharding.tiled;
  if (!scanner.ok()) return;
  if (kinds.size() > tiled.tiles.size()) return scanner.Fail("this sharding has too few dimensions");
  const absl::StatusOr<Sharding> all = ShardingOf(tiled);
  if (!all.ok()) return scanner.Fail(all.status().message());
  Sharding kept = *all;
  kept.dimensions.resize(kept.dimensions.size() - kinds.size());
  for (size_t i = 0; i < kinds.size(); ++i) {
    const MeshAxes& axes = all->dimensions[kept.dimensions.size() + i].axes;
    if (kinds[i] == "unreduced") kept.unreduced = axes;
    if (kinds[i] == "manual") sharding.manual = axes;
  }
  tiled = TileAssignmentOf(kept, std::ssize(tiled.devices));
}

XlaSharding ParseXlaSharding(Scanner& scanner) {
  XlaSharding sharding;
  std::vector<std::string_view> last_kinds;
  while (scanner.ok() && !scanner.Eat("}")) {
    const size_t start = scanner.Position();
    const std::string_view word = scanner.Name();
    scanner.Eat("=");
    if (word == "devices") {
      TileAssignment& tiled = sharding.tiled.emplace();
      tiled.devices = ParseDeviceArray(scanner, tiled.tiles);
    } else if (word == "device") {
      sharding.only_device = scanner.Integer();
    } else if (word == "last_tile_dim_replicate") {
      last_kinds = {"replicated"};
    } else if (word == "last_tile_dims") {
      scanner.List("{", "}", [&] { last_kinds.push_back(scanner.Name()); });
    } else if (word == "metadata" || word == "shard_as" || word == "shard_like") {
      scanner.Blob();
    } else if (word == "manual" || word == "unknown") {
      (word == "manual" ? sharding.is_manual : sharding.is_unknown) = true;
    } else if (word != "replicated" && word != "maximal") {
      scanner.FailAt(start, "'", word, "' is not supported in a sharding");
    }
  }
  if (sharding.tiled) TakeOffLastDimensions(scanner, last_kinds, sharding);
  return sharding;
}

}  // namespace

std::string GroupsForm::Print(const DeviceGroups& groups) {
  const auto print = [](std::string* text, const auto& group) {
    absl::StrAppend(text, "{", absl::StrJoin(group, ","), "}");
  };
  return absl::StrCat("{", absl::StrJoin(groups, ",", print), "}");
}

void GroupsForm::Parse(Scanner& scanner, DeviceGroups& groups) {
  if (!scanner.Sees("[")) {
    return scanner.List("{", "}", [&] {
      const Dimensions group = scanner.Integers();
      groups.emplace_back(group.begin(), group.end());
    });
  }
  Dimensions sizes;
  const std::vector<int64_t> devices = ParseDeviceArray(scanner, sizes);
  if (sizes.size() != 2) scanner.Fail("groups are an array of two dimensions");
  if (scanner.ok()) scanner.Expand(sizes[0] * sizeof(groups[0]) + devices.size() * sizeof(devices[0]));
  for (auto first = devices.begin(); scanner.ok() && first != devices.end(); first += sizes[1]) {
    groups.emplace_back(first, first + sizes[1]);
  }
}

std::string MeshAxesForm::Print(const MeshAxes& axes) { return AxesText(axes, /*is_open=*/false); }

void MeshAxesForm::Parse(Scanner& scanner, MeshAxes& axes) {
  scanner.List("[", "]", [&] { ParseAxis(scanner, axes); });
}

std::string ShardingForm::Print(const Sharding& sharding) {
  std::string text = "{";
  for (const auto& [axes, is_open] : sharding.dimensions) text += AxesText(axes, is_open);
  const auto add = [&](const auto&... pieces) {
    absl::StrAppend(&text, text.size() > 1 ? " " : "", pieces...);
  };
  if (!sharding.replicated.empty()) add("replicated=", MeshAxesForm::Print(sharding.replicated));
  if (!sharding.unreduced.empty()) add("unreduced=", MeshAxesForm::Print(sharding.unreduced));
  if (!sharding.devices.empty()) add("devices={", absl::StrJoin(sharding.devices, ","), "}");
  return text + "}";
}

void ShardingForm::Parse(Scanner& scanner, Sharding& sharding) {
  scanner.Expect("{");
  while (scanner.Sees("[")) {
    Sharding::Dimension& dimension = sharding.dimensions.emplace_back();
    scanner.List("[", "]", [&] {
      dimension.is_open = scanner.Eat("?");
      if (!dimension.is_open) ParseAxis(scanner, dimension.axes);
    });
  }
  if (scanner.Eat("replicated=")) MeshAxesForm::Parse(scanner, sharding.replicated);
  if (scanner.Eat("unreduced=")) MeshAxesForm::Parse(scanner, sharding.unreduced);
  if (scanner.Eat("devices=")) scanner.List("{", "}", [&] { sharding.devices.push_back(scanner.Integer()); });
  scanner.Expect("}");
}

absl::StatusOr<Sharding> XlaSharding::For(int64_t rank) const {
  if (!tiled) return is_unknown ? Sharding::Open(rank) : Sharding::Replicated(rank);
  KILN_REQUIRE(std::ssize(tiled->tiles) == rank, "the sharding has ", tiled->tiles.size(),
               " dimensions, not ", rank);
  return ShardingOf(*tiled);
}

std::vector<XlaSharding> ParseXlaShardings(Scanner& scanner) {
  scanner.Expect("{");
  if (!scanner.Sees("{")) return {ParseXlaSharding(scanner)};
  std::vector<XlaSharding> shardings;
  while (scanner.Eat("{")) {
    shardings.push_back(ParseXlaSharding(scanner));
    scanner.Eat(",");
  }
  scanner.Expect("}");
  return shardings;
}

}  // namespace kiln::text
