load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "ffi",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
    ],
)

# The test's handlers are written against the headers that jaxlib ships, as users' handlers are.
cc_test(
    name = "ffi_test",
    srcs = ["custom_call_thunk_test.cc"],
    copts = [
        "-O0",
        "-isystem" + PREFIX + "/lib/python3.12/site-packages/jaxlib/include",
    ],
    deps = [
        ":ffi",
        "@toolchain//:gtest_main",
    ],
)
