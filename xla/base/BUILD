load("//build_tools:rules.bzl", "kiln_fuzzer", "kiln_library", "kiln_portable_library", "kiln_test")

PORTABLE_SOURCES = [
    "processor_count.cc",
    "system_files.cc",
    "thread_pool.cc",
]

kiln_portable_library(
    name = "threads",
    srcs = PORTABLE_SOURCES,
    hdrs = [
        "arithmetic.h",
        "float_control.h",
        "processor_count.h",
        "system_files.h",
        "thread_pool.h",
    ],
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
)

kiln_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = PORTABLE_SOURCES + [
            "*_fuzzer.cc",
            "*_test.cc",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = [":threads"],
)

kiln_test(
    name = "base_test",
    data = ["//:docs/flags.md"],
    deps = [":base"],
)

kiln_fuzzer(
    name = "flags_fuzzer",
    corpus = glob(["corpus/*"]),
    deps = [":base"],
)
