// What the vendors' math libraries have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include "absl/status/status.h"
#include "xla/stream_executor/device.h"

// An API is a table of C functions, listed by a macro as X(name, parameters). Each returns a status that is 0
// on success. Handles, descriptors and arrays are void*, and enumerations are int.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KILN_LIBRARY_FUNCTION(name, parameters) int(*name) parameters = nullptr;

// Calls a function of `api`, and returns from the caller if it fails.
#define KILN_LIBRARY_CALL(api, function, ...)                                 \
  do {                                                                        \
    if (const int kiln_code = (api).function(__VA_ARGS__); kiln_code != 0)    \
      return ::kiln::libraries::CallFailed((api).name, #function, kiln_code); \
  } while (false)

namespace kiln::libraries {

enum class Vendor : uint8_t { kNvidia, kAmd };
Vendor VendorOf(std::string_view target);  // An emulator stands for the vendor whose warps it has.

absl::Status CallFailed(std::string_view library, std::string_view function, int code);

// An object that a library made, and the function that destroys it.
using Owned = std::unique_ptr<void, int (*)(void*)>;

// A library, opened on one device.
template <typename Api>
struct Library {
  const Api& api;
  Device& device;
  typename Api::Handles handles = {};
  std::mutex mutex = {};  // For a handle that holds a stream: from setting it until the work is enqueued.
};

// One call, prepared for one device. Thread-safe. The device must be current during each use.
class Plan {
 public:
  static constexpr int kMostAlgorithms = 8;

  virtual ~Plan() = default;

  virtual int algorithm_count() const { return 1; }  // The library expects the first to be the fastest.
  virtual int64_t workspace_bytes() const = 0;       // Enough for any of them.
  virtual bool can_be_captured() const { return true; }

  // `buffers` holds the problem's operands and then its results, aligned to 16 bytes. The workspace is
  // aligned to 256.
  virtual absl::Status Enqueue(Stream& stream, int algorithm, void* const* buffers, void* workspace) = 0;
};

}  // namespace kiln::libraries
