// What a test driver exports beside its vendor's functions. Calls go by Kiln's names for them, such as
// "Launch", "Copy" or "AddKernelNode", and each kernel by its own.
//
// To stand in for the real driver, put this folder's outputs on LD_LIBRARY_PATH. Each device has 1 GiB, which
// is main memory. KILN_TEST_DRIVER_DEVICES sets their count (2), and KILN_TEST_DRIVER_LOG=1 prints every
// call.
#pragma once

#include <cstdint>

extern "C" {

int64_t KilnTestDriverCount(const char* name);  // Of calls or of a kernel's runs, since the process began.
// After `successes` more calls or runs, one fails with `result`. A kernel's failure is a fault of its device.
void KilnTestDriverFail(const char* name, int successes, int result);
// The calls that broke a rule since the last time of asking, one a line. Valid until the thread asks again.
const char* KilnTestDriverTakeRefusals();
int64_t KilnTestDriverLiveHandles();
// A kernel does nothing unless it has been given a body, which runs once for each launch.
void KilnTestDriverDefineKernel(const char* name, void (*body)(void* const* arguments));
}
