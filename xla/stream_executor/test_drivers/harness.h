// Loads a test driver into a test, in place of the vendor's.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "xla/stream_executor/test_drivers/control.h"

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

namespace kiln {

using Ints = std::array<int, 4>;

struct TestDriver {
  static constexpr int kDeviceCount = 12;

  // "cuda" or "rocm". Must come before anything else loads that driver. Gives Add and Less their bodies.
  static const TestDriver& Of(std::string_view platform);

  decltype(&KilnTestDriverCount) count;
  decltype(&KilnTestDriverFail) fail;
  decltype(&KilnTestDriverTakeRefusals) take_refusals;
  decltype(&KilnTestDriverLiveHandles) live_handles;
};

// The module with Add(Ints, Ints) -> Ints and Less(Ints, Ints) -> bool, for "cuda" or "rocm".
std::string TestKernels(std::string_view platform);

}  // namespace kiln
