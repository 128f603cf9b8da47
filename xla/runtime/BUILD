load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library", "kiln_portable_library", "kiln_proto_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

kiln_proto_library(
    name = "artifact_proto",
    src = "artifact.proto",
)

kiln_library(
    name = "kernel_abi",
    srcs = [],
    hdrs = ["kernel_abi.h"],
)

kiln_portable_library(
    name = "cpu_features",
    srcs = ["cpu_features.cc"],
    hdrs = ["cpu_features.h"],
)

# All that the compiler needs of the runtime.
kiln_library(
    name = "artifact",
    srcs = [
        "artifact.cc",
        "proto_conversion.cc",
    ],
    hdrs = [
        "artifact.h",
        "proto_conversion.h",
    ],
    deps = [
        ":artifact_proto",
        ":kernel_abi",
        "//xla/base",
        "//xla/runtime/format",
    ],
)

# What a kind of thunk in a folder of its own builds on.
kiln_library(
    name = "thunk",
    srcs = [
        "guarded_block.cc",
        "scratch.cc",
    ],
    hdrs = [
        "guarded_block.h",
        "run_context.h",
        "scratch.h",
        "thunk.h",
    ],
    deps = [
        ":kernel_abi",
        "//xla/base",
        "//xla/stream_executor/host",
    ],
)

kiln_library(
    name = "loaded_code",
    srcs = [
        "elf_object.cc",
        "elf_object.h",
        "external_symbols.cc",
        "external_symbols.h",
        "loaded_code.cc",
    ],
    hdrs = ["loaded_code.h"],
    deps = [
        ":cpu_features",
        "//xla/base",
        "//xla/runtime/matrix",
    ],
)

kiln_library(
    name = "runtime",
    srcs = [
        "buffer_access.cc",
        "buffer_access.h",
        "checked_mode.cc",
        "checked_mode.h",
        "control_thunks.cc",
        "control_thunks.h",
        "executable.cc",
        "interrupts.cc",
        "kernel_thunks.cc",
        "kernel_thunks.h",
        "lockstep.cc",
        "lockstep.h",
        "make_thunk.cc",
        "make_thunk.h",
        "memory_plan.cc",
        "memory_plan.h",
        "platforms.cc",
        "profile.cc",
        "profile.h",
        "program_text.cc",
        "thunk_sequence.cc",
        "thunk_sequence.h",
        "timed_thunk.cc",
        "timed_thunk.h",
        "trace.cc",
    ],
    hdrs = [
        "executable.h",
        "interrupts.h",
        "platforms.h",
        "program_text.h",
        "trace.h",
    ],
    deps = [
        ":artifact",
        ":loaded_code",
        ":thunk",
        "//xla/base",
        "//xla/runtime/attention",
        "//xla/runtime/builtin",
        "//xla/runtime/collectives",
        "//xla/runtime/custom",
        "//xla/runtime/custom:user_kernels",
        "//xla/runtime/emulator",
        "//xla/runtime/ffi",
        "//xla/runtime/fft",
        "//xla/runtime/gpu",
        "//xla/runtime/libraries",
        "//xla/runtime/onednn",
        "//xla/runtime/sort",
        "//xla/stream_executor/cuda",
        "//xla/stream_executor/gpu",
        "//xla/stream_executor/host",
        "//xla/stream_executor/rocm",
        "@toolchain//:highway",
    ],
)

# What precompiled vector routines share. Scratch is defined by :thunk, or for native output by its support.
kiln_library(
    name = "routines",
    srcs = [],
    hdrs = [
        "ranges.h",
        "scratch.h",
        "transpose-inl.h",
    ],
    deps = [
        "//xla/base:threads",
        "@toolchain//:highway",
    ],
)

[genrule(
    name = name + "_object",
    testonly = True,
    srcs = [
        "testdata/%s.cc" % name,
        "kernel_abi.h",
    ],
    outs = ["testdata/%s.o" % name],
    cmd = PREFIX + "/bin/clang -std=c++20 -O2 -fPIC -fno-exceptions -I. -c $(location testdata/%s.cc) -o $@" % name,
) for name in [
    "halve",
    "kernels",
]]

kiln_test(
    name = "runtime_test",
    data = [
        ":halve_object",
        ":kernels_object",
    ],
    deps = [":runtime"],
)
