#include "xla/hlo/sharding.h"

#include <algorithm>
#include <optional>

#include "xla/base/status.h"

namespace kiln {
namespace {

bool IsPermutation(std::vector<int64_t> devices) {
  std::ranges::sort(devices);
  for (size_t i = 0; i < devices.size(); ++i) {
    if (devices[i] != static_cast<int64_t>(i)) return false;
  }
  return true;
}

// The axes for which PartAt gives `parts`, if there are any.
std::optional<MeshAxes> AxesGiving(const std::vector<int64_t>& parts, int64_t part_count) {
  const int64_t device_count = std::ssize(parts);
  MeshAxes axes;
  for (int64_t weight = 1; weight < part_count; weight *= axes.front().size) {
    MeshAxis axis{.stride = std::ranges::find(parts, weight) - parts.begin(), .size = 1};
    if (axis.stride == 0) return std::nullopt;
    while (axis.end() < device_count && parts[axis.end()] == axis.size * weight) ++axis.size;
    if (axis.size == 1 || device_count % axis.end() != 0) return std::nullopt;
    axes.insert(axes.begin(), axis);
  }
  for (int64_t device = 0; device < device_count; ++device) {
    if (PartAt(axes, device) != parts[device]) return std::nullopt;
  }
  return axes;
}

}  // namespace

void Append(MeshAxes& axes, MeshAxis axis) {
  if (axis.size == 1) return;
  if (!axes.empty() && axes.back().stride == axis.end()) {
    axes.back() = {axis.stride, axes.back().size * axis.size};
  } else {
    axes.push_back(axis);
  }
}

MeshAxes Concatenated(MeshAxes major, const MeshAxes& minor) {
  for (const MeshAxis& axis : minor) Append(major, axis);
  return major;
}

int64_t PartCount(const MeshAxes& axes) {
  int64_t count = 1;
  for (const MeshAxis& axis : axes) count *= axis.size;
  return count;
}

int64_t PartAt(const MeshAxes& axes, int64_t position) {
  int64_t part = 0;
  for (const MeshAxis& axis : axes) part = part * axis.size + axis.DigitOf(position);
  return part;
}

bool AreIndependent(const MeshAxes& a, const MeshAxes& b) {
  return std::ranges::all_of(a, [&](const MeshAxis& x) {
    return std::ranges::all_of(b, [&](const MeshAxis& y) { return x.IsIndependentOf(y); });
  });
}

void Sharding::Close() {
  for (Dimension& dimension : dimensions) dimension.is_open = false;
  replicated.clear();
}

MeshAxes Sharding::UsedAxes() const {
  MeshAxes used;
  for (const Dimension& dimension : dimensions) used = Concatenated(std::move(used), dimension.axes);
  return Concatenated(std::move(used), unreduced);
}

Shape Sharding::ShardShape(const Shape& whole) const {
  Shape shard = whole;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const int64_t parts = PartCount(dimensions[i].axes);
    shard.dimensions[i] = (whole.dimensions[i] + parts - 1) / parts;
  }
  return shard;
}

absl::Status Sharding::Check(int64_t rank, int64_t device_count) const {
  KILN_REQUIRE(std::ssize(dimensions) == rank, "the sharding has ", dimensions.size(), " dimensions, not ",
               rank);
  KILN_REQUIRE(devices.empty() || (std::ssize(devices) == device_count && IsPermutation(devices)),
               "the sharding must list each of the ", device_count, " devices once");
  MeshAxes seen;
  const auto check = [&](const MeshAxes& axes) -> absl::Status {
    for (const MeshAxis& axis : axes) {
      KILN_REQUIRE(axis.size > 1 && axis.stride > 0 && std::max(axis.size, axis.stride) <= device_count &&
                       device_count % axis.end() == 0,
                   "a mesh of ", device_count, " devices has no axis of size ", axis.size, " and stride ",
                   axis.stride);
      KILN_REQUIRE(AreIndependent(seen, {axis}), "the sharding uses an axis of the mesh twice");
      seen.push_back(axis);
    }
    return absl::OkStatus();
  };
  for (const Dimension& dimension : dimensions) KILN_RETURN_IF_ERROR(check(dimension.axes));
  KILN_RETURN_IF_ERROR(check(unreduced));
  return check(replicated);
}

TileAssignment TileAssignmentOf(const Sharding& sharding, int64_t device_count) {
  TileAssignment assignment{.unreduced = PartCount(sharding.unreduced),
                            .devices = std::vector<int64_t>(device_count)};
  for (const auto& dimension : sharding.dimensions) assignment.tiles.push_back(PartCount(dimension.axes));
  const MeshAxes used = sharding.UsedAxes();
  const int64_t copies = device_count / PartCount(used);
  std::vector<int64_t> listed(PartCount(used));
  for (int64_t position = 0; position < device_count; ++position) {
    const int64_t part = PartAt(used, position);
    assignment.devices[part * copies + listed[part]++] =
        sharding.devices.empty() ? position : sharding.devices[position];
  }
  return assignment;
}

absl::StatusOr<Sharding> ShardingOf(const TileAssignment& assignment) {
  const int64_t device_count = std::ssize(assignment.devices);
  KILN_REQUIRE(device_count > 0 && IsPermutation(assignment.devices),
               "a sharding must list each device once");
  // The first axes are those of a mesh with the devices in their listed order. The second keep them in their
  // own order, which is better, since shardings can then be compared.
  Sharding listed{.devices = assignment.devices}, natural;
  bool is_natural = true;
  int64_t stride = device_count;
  for (const int64_t count : Joined(assignment.tiles, {assignment.unreduced})) {
    KILN_REQUIRE(count > 0 && stride % count == 0, "the tiles of a sharding must divide its ", device_count,
                 " devices");
    stride /= count;
    Append(listed.dimensions.emplace_back().axes, {stride, count});
    std::vector<int64_t> parts(count > 1 ? device_count : 0);
    for (int64_t i = 0; i < std::ssize(parts); ++i) parts[assignment.devices[i]] = i / stride % count;
    const std::optional<MeshAxes> axes = AxesGiving(parts, count);
    is_natural &= axes.has_value();
    natural.dimensions.push_back({axes.value_or(MeshAxes())});
  }
  Sharding& sharding =
      is_natural && natural.Check(std::ssize(natural.dimensions), device_count).ok() ? natural : listed;
  sharding.unreduced = sharding.dimensions.back().axes;
  sharding.dimensions.pop_back();
  return sharding;
}

}  // namespace kiln
