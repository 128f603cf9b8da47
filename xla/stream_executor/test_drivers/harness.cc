#include "xla/stream_executor/test_drivers/harness.h"

#include <cstdlib>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "xla/base/file.h"
#include "xla/stream_executor/shared_library.h"

extern "C" void Add(void* const* arguments);
extern "C" void Less(void* const* arguments);

namespace kiln {
namespace {

constexpr std::string_view kFolder = "xla/stream_executor/test_drivers/";

// Later requests for the bare name find the library that is loaded.
TestDriver Load(std::string_view name) {
  setenv("KILN_TEST_DRIVER_DEVICES", absl::StrCat(TestDriver::kDeviceCount).c_str(), true);
  const absl::StatusOr<SharedLibrary> library = SharedLibrary::Open({absl::StrCat(kFolder, name)});
  CHECK_OK(library.status());
  TestDriver driver;
  CHECK_OK(library->Bind("KilnTestDriverCount", driver.count));
  CHECK_OK(library->Bind("KilnTestDriverFail", driver.fail));
  CHECK_OK(library->Bind("KilnTestDriverTakeRefusals", driver.take_refusals));
  CHECK_OK(library->Bind("KilnTestDriverLiveHandles", driver.live_handles));
  decltype(&KilnTestDriverDefineKernel) define;
  CHECK_OK(library->Bind("KilnTestDriverDefineKernel", define));
  define("Add", Add);
  define("Less", Less);
  return driver;
}

}  // namespace

const TestDriver& TestDriver::Of(std::string_view platform) {
  static const TestDriver cuda = Load("libcuda.so.1"), rocm = Load("libamdhip64.so.7");
  return platform == "cuda" ? cuda : rocm;
}

std::string TestKernels(std::string_view platform) {
  return ReadFile(absl::StrCat(kFolder, "kernels.", platform)).value();
}

}  // namespace kiln
