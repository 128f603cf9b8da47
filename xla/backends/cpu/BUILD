load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "cpu",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/backends",
        "//xla/backends:kernel_compilation",
        "//xla/backends/custom",
        "//xla/base",
        "//xla/buffers",
        "//xla/codegen",
        "//xla/fusion",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/passes",
        "//xla/runtime",
        "//xla/runtime:artifact",
        "//xla/runtime/custom",
        "//xla/runtime/matrix",
        "//xla/runtime/onednn",
        "@toolchain//:llvm",
    ],
    # Nothing names the backend: it registers itself.
    alwayslink = True,
)

kiln_test(
    name = "cpu_test",
    deps = [":cpu"],
)
