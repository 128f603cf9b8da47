load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_test")

# Bazel's own rules allow no headers from outside the toolchain.
genrule(
    name = "object",
    testonly = True,
    srcs = [
        "vendor_test.cc",
        "//xla/stream_executor/libraries:headers",
    ],
    outs = ["vendor_test.o"],
    cmd = PREFIX + "/bin/clang -std=c++20 -DNDEBUG -fPIC -Wno-deprecated-declarations -I. -isystem /usr/local/cuda/include" +
          " -c $(location vendor_test.cc) -o $@",
    tags = ["manual"],
)

# Needs the CUDA toolkit and cuDNN in /usr/local/cuda, but no GPU.
kiln_test(
    name = "vendor_check",
    srcs = [":object"],
    tags = ["manual"],
    deps = [
        "//xla/stream_executor/host",
        "//xla/stream_executor/libraries",
    ],
)
