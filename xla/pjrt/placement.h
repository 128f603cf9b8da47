// Which devices run an executable, as its compile options say.
#pragma once

#include <array>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/client/program.h"
#include "xla/hlo/ir.h"
#include "xla/pjrt/client.h"
#include "xla/pjrt/messages.pb.h"

namespace kiln::pjrt {

struct Placement {
  static absl::StatusOr<Placement> From(const proto::CompileOptions::Build& build, const Client& client);

  // Sets the module's device counts, and closes the shardings that the compiler may not choose.
  void ApplyTo(Module& module) const;

  proto::CompileOptions::Build build;  // With both counts and the assignment filled in.
  std::vector<client::Seat> seats;
  // Of this process, in order of device number.
  std::vector<Device*> devices;
  std::vector<std::array<int, 2>> replicas_and_partitions;
};

}  // namespace kiln::pjrt
