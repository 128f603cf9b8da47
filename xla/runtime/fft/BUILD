load("//build_tools:rules.bzl", "kiln_library", "kiln_portable_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

THUNK_SOURCES = [
    "fft_plan.cc",
    "fft_thunk.cc",
]

kiln_portable_library(
    name = "portable",
    srcs = glob(
        ["*.cc"],
        exclude = THUNK_SOURCES + ["*_test.cc"],
    ),
    deps = [
        "//xla/runtime:cpu_features",
        "//xla/runtime:routines",
    ],
)

kiln_library(
    name = "fft",
    srcs = THUNK_SOURCES,
    deps = [
        ":portable",
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
        "//xla/stream_executor",
    ],
)

kiln_test(
    name = "fft_test",
    deps = [":fft"],
)
