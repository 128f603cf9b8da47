load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

kiln_library(
    name = "core",
    srcs = ["core.cc"],
    hdrs = [
        "control.h",
        "core.h",
    ],
    deps = [
        "//xla/base",
        "//xla/stream_executor/gpu",
        "//xla/stream_executor/simulated",
    ],
    alwayslink = True,
)

[cc_binary(
    name = library,
    srcs = [source],
    linkopts = [
        "-Wl,-soname," + library,
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    deps = [
        "exports.lds",
        ":core",
        "//xla/stream_executor/" + platform,
    ],
) for library, source, platform in [
    ("libcuda.so.1", "test_cuda.cc", "cuda"),
    ("libamdhip64.so.7", "test_hip.cc", "rocm"),
]]

filegroup(
    name = "test_drivers",
    srcs = [
        ":libamdhip64.so.7",
        ":libcuda.so.1",
    ],
)

exports_files(["kernels.cc"])

[genrule(
    name = platform + "_kernels",
    srcs = ["kernels.cc"],
    outs = ["kernels." + platform],
    cmd = PREFIX + "/bin/clang -std=c++20 -O2 -fno-exceptions %s $(location kernels.cc) -o $@" % flags,
) for platform, flags in {
    "cuda": "--no-default-config --target=nvptx64-nvidia-cuda -march=sm_80 -S",
    "rocm": "--no-default-config --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -nostdlib",
}.items()]

kiln_library(
    name = "harness",
    srcs = [
        "harness.cc",
        "kernels.cc",
    ],
    hdrs = [
        "control.h",
        "harness.h",
    ],
    data = [
        "kernels.cuda",
        "kernels.rocm",
        ":test_drivers",
    ],
    deps = [
        "//xla/base",
        "//xla/stream_executor",
    ],
)

kiln_test(
    name = "executor_test",
    srcs = glob(["*_test.cc"]) + ["fixture.h"],
    deps = [
        ":harness",
        "//xla/stream_executor/cuda",
        "//xla/stream_executor/gpu",
        "//xla/stream_executor/rocm",
    ],
)
