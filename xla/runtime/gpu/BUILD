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

cc_test(
    name = "gpu_test",
    srcs = ["gpu_executable_test.cc"],
    copts = [
        "-O0",
        "-isystem" + PREFIX + "/lib/python3.12/site-packages/jaxlib/include",
    ],
    deps = [
        "//xla/runtime",
        "//xla/stream_executor/test_drivers:harness",
        "@toolchain//:gtest_main",
    ],
)
