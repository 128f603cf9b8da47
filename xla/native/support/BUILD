load("//build_tools:rules.bzl", "kiln_portable_library", "kiln_test")
load(":routines.bzl", "routines_object")

package(default_visibility = ["//xla/native:__pkg__"])

cc_library(
    name = "abi",
    hdrs = ["abi.h"],
    deps = ["//xla/runtime:kernel_abi"],
)

kiln_portable_library(
    name = "region",
    srcs = ["region.cc"],
    hdrs = ["region.h"],
    deps = [
        "//xla/base:threads",
        "//xla/runtime:kernel_abi",
    ],
)

kiln_test(
    name = "region_test",
    deps = [":region"],
)

# Only for the objects below: it replaces functions of the C++ library.
kiln_portable_library(
    name = "support",
    srcs = [
        "libraries.cc",
        "model.cc",
        "steps.cc",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":region",
        "//xla/runtime/builtin:portable",
        "//xla/runtime/fft:portable",
        "//xla/runtime/matrix:portable",
        "//xla/runtime/sort:portable",
    ],
)

[routines_object(
    name = "routines_" + architecture,
    architecture = architecture,
    library = ":support",
) for architecture in [
    "aarch64",
    "x86_64",
]]
