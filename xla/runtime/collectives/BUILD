load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "collectives",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/stream_executor",
        "//xla/stream_executor/host",
        "@toolchain//:highway",
    ],
)

kiln_test(
    name = "collectives_test",
    deps = [
        ":collectives",
        "//xla/runtime",
        "//xla/runtime/collectives/testing",
    ],
)
