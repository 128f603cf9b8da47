load("//build_tools:rules.bzl", "kiln_portable_library")
load(":routines.bzl", "routines_object")

package(default_visibility = ["//xla/native:__pkg__"])

cc_library(
    name = "abi",
    hdrs = ["abi.h"],
    deps = ["//xla/runtime:kernel_abi"],
)

# Only for the objects below: it replaces functions of the C++ library.
kiln_portable_library(
    name = "support",
    visibility = ["//visibility:private"],
    deps = [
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
