load("//build_tools:rules.bzl", "kiln_library")

package(default_visibility = ["//visibility:public"])

exports_files(["grid_abi.h"])

kiln_library(
    name = "grid_abi",
    srcs = [],
    hdrs = ["grid_abi.h"],
)

kiln_library(
    name = "grid",
    srcs = [
        "fiber.cc",
        "fiber.h",
        "grid.cc",
        "grid_block.cc",
        "grid_block.h",
        "grid_matrices.h",
    ],
    hdrs = ["grid.h"],
    deps = [
        ":grid_abi",
        "//xla/base",
        "//xla/runtime:loaded_code",
    ],
)

kiln_library(
    name = "emulator",
    srcs = ["emulator.cc"],
    hdrs = ["emulator.h"],
    deps = [
        ":grid",
        "//xla/base",
        "//xla/stream_executor/gpu",
        "//xla/stream_executor/host",
        "//xla/stream_executor/simulated",
    ],
)
