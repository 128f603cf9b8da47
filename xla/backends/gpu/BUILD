load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "gpu",
    srcs = glob(
        [
            "*.cc",
            "attention/*.cc",
        ],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob([
        "*.h",
        "attention/*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        "//xla/backends",
        "//xla/backends:kernel_compilation",
        "//xla/backends/custom",
        "//xla/backends/gpu/libraries",
        "//xla/base",
        "//xla/buffers",
        "//xla/codegen",
        "//xla/codegen/math",
        "//xla/fusion",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/passes",
        "//xla/runtime/attention:problem",
        "//xla/runtime/emulator:grid_abi",
        "//xla/stream_executor",
        "@toolchain//:llvm",
    ],
    # Nothing names the backend: it registers itself.
    alwayslink = True,
)

kiln_test(
    name = "gpu_test",
    env = {"TOOLS": PREFIX},
    deps = [
        ":gpu",
        "//xla/runtime/emulator:grid",
    ],
)
