load("//build_tools:python.bzl", "kiln_python_program")

exports_files([
    "compare.py",
    "peers/pytorch.lock",
    "timing.py",
])

filegroup(
    name = "workloads",
    srcs = glob(["workloads/*.py"]),
    visibility = ["//visibility:public"],
)

cc_binary(
    name = "runtime_benchmark",
    srcs = ["runtime_benchmark.cc"],
    deps = [
        "//xla/base",
        "//xla/runtime",
        "//xla/runtime/matrix",
        "//xla/stream_executor/host",
    ],
)

# build_tools/bazel run //benchmarks:compare -- benchmarks/workloads
kiln_python_program(name = "compare")

cc_binary(
    name = "fft_and_sort",
    srcs = ["fft_and_sort.cc"],
    deps = [
        "//xla/runtime:routines",
        "//xla/runtime:thunk",
        "//xla/runtime/fft",
        "//xla/runtime/sort",
    ],
)

TIMING = [
    "compare.py",
    "timing.py",
]

kiln_python_program(
    name = "chart",
    data = TIMING,
)

kiln_python_program(
    name = "dispatch",
    data = TIMING,
)

kiln_python_program(
    name = "fft",
    data = TIMING,
    requirements = "peers/fft.txt",
    tags = ["manual"],
)

kiln_python_program(
    name = "products",
    data = TIMING + [
        "peers/pytorch.lock",
        ":libfma_peak.so",
        "//build_tools:installer",
    ],
    tags = ["manual"],
)

cc_binary(
    name = "libfma_peak.so",
    srcs = ["fma_peak.cc"],
    linkshared = True,
    deps = ["//xla/profiler:limits"],
)

cc_binary(
    name = "read_bandwidth",
    srcs = ["read_bandwidth.cc"],
    visibility = ["//benchmarks:__subpackages__"],
    deps = [
        "//xla/base",
        "//xla/profiler:limits",
    ],
)
