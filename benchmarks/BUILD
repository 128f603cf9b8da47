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
