load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "gpu",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/buffers",
        "//xla/codegen",
        "//xla/fusion",
        "//xla/hlo",
        "//xla/kernel",
        "@toolchain//:llvm",
    ],
)

kiln_test(
    name = "gpu_test",
    env = {"PTXAS": PREFIX + "/bin/ptxas"},
    deps = [":gpu"],
)
