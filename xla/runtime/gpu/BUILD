load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "gpu",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
        "//xla/stream_executor",
    ],
)

genrule(
    name = "emulated_kernels",
    testonly = True,
    srcs = [
        "testdata/descriptions.cc",
        "//xla/runtime/emulator:grid_abi.h",
        "//xla/stream_executor/test_drivers:kernels.cc",
    ],
    outs = ["kernels.emulator"],
    cmd = PREFIX + "/bin/clang -std=c++20 -O2 -fno-exceptions -fPIC -I. -c $(location testdata/descriptions.cc)" +
          " -include $(location //xla/stream_executor/test_drivers:kernels.cc) -o $@",
)

cc_test(
    name = "gpu_test",
    srcs = ["gpu_executable_test.cc"],
    copts = [
        "-O0",
        "-isystem" + PREFIX + "/lib/python3.12/site-packages/jaxlib/include",
    ],
    data = ["kernels.emulator"],
    deps = [
        "//xla/runtime",
        "//xla/stream_executor/test_drivers:harness",
        "@toolchain//:gtest_main",
    ],
)
