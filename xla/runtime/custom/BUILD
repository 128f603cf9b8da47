load("//build_tools:rules.bzl", "kiln_fuzzer", "kiln_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

kiln_library(
    name = "custom",
    srcs = [
        "kernel_call.cc",
        "registry.cc",
    ],
    hdrs = [
        "kernel_call.h",
        "registry.h",
    ],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
    ],
)

kiln_library(
    name = "tuning_table",
    srcs = ["tuning_table.cc"],
    hdrs = ["tuning_table.h"],
    deps = [
        "//xla/base",
        "@toolchain//:highway",
    ],
)

exports_files(["kiln_kernel.h"])

kiln_library(
    name = "user_kernels",
    srcs = [
        "image_kernel.cc",
        "user_kernels.cc",
    ],
    hdrs = [
        "kiln_kernel.h",
        "user_kernels.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        ":custom",
        "//xla/base",
        "//xla/runtime:thunk",
        "//xla/runtime/gpu",
        "//xla/stream_executor",
    ],
    alwayslink = True,
)

kiln_test(
    name = "custom_test",
    data = ["testdata/table_v1.txt"],
    deps = [":tuning_table"],
)

kiln_fuzzer(
    name = "tuning_table_fuzzer",
    corpus = glob(["testdata/*.txt"]),
    deps = [":tuning_table"],
)
