#include "xla/spmd/axes.h"

#include <algorithm>
#include <numeric>

namespace kiln::spmd {
namespace {

MeshAxis MajorDigit(const MeshAxis& axis, int64_t size) { return {axis.end() / size, size}; }

}  // namespace

MeshAxes TakeDividingPrefix(MeshAxes& axes, int64_t size) {
  MeshAxes prefix;
  while (!axes.empty()) {
    const int64_t taken = std::gcd(axes.front().size, size);
    Append(prefix, MajorDigit(axes.front(), taken));
    size /= taken;
    if ((axes.front().size /= taken) > 1) break;
    axes.erase(axes.begin());
  }
  return prefix;
}

MeshAxes DividingPrefix(MeshAxes axes, int64_t size) { return TakeDividingPrefix(axes, size); }

MeshAxes CommonPrefix(const MeshAxes& a, const MeshAxes& b) {
  MeshAxes prefix;
  for (size_t i = 0; i < std::min(a.size(), b.size()) && a[i].end() == b[i].end(); ++i) {
    Append(prefix, MajorDigit(a[i], std::gcd(a[i].size, b[i].size)));
    if (a[i] != b[i]) break;
  }
  return prefix;
}

bool IsPrefix(const MeshAxes& prefix, const MeshAxes& axes) { return CommonPrefix(prefix, axes) == prefix; }

MeshAxes WithoutPrefix(MeshAxes axes, const MeshAxes& prefix) {
  TakeDividingPrefix(axes, PartCount(prefix));
  return axes;
}

MeshAxes IndependentPrefix(const MeshAxes& axes, const MeshAxes& used) {
  MeshAxes prefix;
  for (const MeshAxis& axis : axes) {
    int64_t size = axis.size;
    while (size > 1 && (axis.size % size != 0 || !AreIndependent({MajorDigit(axis, size)}, used))) --size;
    Append(prefix, MajorDigit(axis, size));
    if (size < axis.size) break;
  }
  return prefix;
}

MeshAxes NamedPrefix(MeshAxes axes, const MeshAxes& named) {
  MeshAxes prefix;
  for (;;) {
    const auto* next =
        std::ranges::find_if(named, [&](const MeshAxis& axis) { return IsPrefix({axis}, axes); });
    if (next == named.end()) return prefix;
    Append(prefix, *next);
    TakeDividingPrefix(axes, next->size);
  }
}

bool IsDivided(const Sharding& sharding) {
  return !sharding.unreduced.empty() ||
         !std::ranges::all_of(sharding.dimensions, &MeshAxes::empty, &Sharding::Dimension::axes);
}

bool HoldTheSame(const Sharding& a, const Sharding& b) {
  constexpr auto kAxes = &Sharding::Dimension::axes;
  return std::ranges::equal(a.dimensions, b.dimensions, {}, kAxes, kAxes) && a.unreduced == b.unreduced &&
         (a.devices == b.devices || !IsDivided(a));
}

}  // namespace kiln::spmd
