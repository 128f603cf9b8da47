// PJRT_Executable and PJRT_LoadedExecutable, which are the same here: Kiln loads what it compiles.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/client/program.h"
#include "xla/passes/dumper.h"
#include "xla/pjrt/abi.h"
#include "xla/pjrt/client.h"
#include "xla/pjrt/layout.h"
#include "xla/pjrt/placement.h"

namespace kiln::pjrt {

// A list of texts, as two parallel arrays.
struct TextList {
  void Add(std::string_view text) {
    data.push_back(text.data());
    sizes.push_back(text.size());
  }
  std::vector<const char*> data;
  std::vector<size_t> sizes;
};

struct Executable {
  Client* client;
  Placement placement;
  std::shared_ptr<client::Program> program;
  std::string compile_options;  // As the client sent them.
  Options options;
  Dumper snapshots;
  mutable std::atomic<int> snapshot_count = 0;
  std::string fingerprint;
  std::vector<int> result_memory_kinds;

  // PJRT lends out these descriptions for as long as the executable lives.
  std::vector<BufferType> result_types;
  std::vector<int64_t> result_dimensions;  // Of all results, one after another.
  std::vector<size_t> result_ranks;
  LayoutList parameter_layouts, result_layouts;
  TextList parameter_memory_names, result_memory_names;
  TextList parameter_shardings, result_shardings;
  std::array<NamedValue, 2> costs;
};

// What the client holds. Several may share an executable.
struct ExecutableHandle {
  std::shared_ptr<const Executable> executable;
  std::atomic<bool> is_deleted = false;
};

// The optimised HLO of a live executable. It is made on demand, so that compiling does not pay for it.
absl::StatusOr<std::string> OptimizedText(std::string_view fingerprint);

}  // namespace kiln::pjrt
