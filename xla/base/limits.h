// What Kiln accepts from its users, as docs/limits.md states it. Each limit is far above real use, and is
// checked before any memory or time is spent on what exceeds it.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "xla/base/shape.h"

namespace kiln {

inline constexpr int64_t kMaxFileBytes = int64_t{1} << 40;
inline constexpr int64_t kMaxPipedBytes = int64_t{1} << 32;  // A pipe tells its size only by ending.
inline constexpr int64_t kMaxFlagFileBytes = int64_t{1} << 20;

// These leave room below kMaxElementCount, and below the range of int64_t, for what passes make of an array.
inline constexpr int kMaxRank = 256;
inline constexpr int64_t kMaxArrayBytes = int64_t{1} << 48;
inline constexpr int64_t kMaxProgramBytes = int64_t{1} << 60;  // Of all arrays, with calls inlined.
inline constexpr int64_t kMaxTerms = int64_t{1} << 56;         // Of all sums of one product or window.
// Of an attribute that is written as one value, and that must be stored in full.
inline constexpr int64_t kMaxRepeatedElements = int64_t{1} << 24;

// Walks recurse over these two, and over nothing else.
inline constexpr int kMaxRegionDepth = 1000;  // Loops, branches, calls and combiners.
inline constexpr int kMaxValueDepth = 100;    // Tuples and attributes.

inline constexpr int64_t kMaxInstructions = 20'000'000;    // With calls inlined.
inline constexpr int64_t kMaxOperands = int64_t{1} << 20;  // Of one instruction, and likewise its results.
inline constexpr int64_t kMaxDevices = int64_t{1} << 20;

// That a shape from outside is valid, and within kMaxRank and kMaxArrayBytes. The error names the shape.
absl::Status CheckLimits(const Shape& shape);

}  // namespace kiln
