#include <dlfcn.h>

#include <filesystem>

#include "xla/tools/command.h"
#include "xla/tools/main.h"

namespace kiln::tools {
namespace {

class PrefixCommand final : public Command {
 public:
  absl::StatusOr<std::string> Run(const Context&) override {
    Dl_info library;
    if (dladdr(reinterpret_cast<void*>(&KilnPythonMain), &library) == 0) {
      return absl::InternalError("cannot find Kiln's own library");
    }
    return std::filesystem::absolute(library.dli_fname).parent_path().string() + "\n";
  }
};

const bool kRegistered = RegisterCommand<PrefixCommand>(
    "prefix", "Print the folder of Kiln's libraries, headers, CMake package and pkg-config files");

}  // namespace
}  // namespace kiln::tools
