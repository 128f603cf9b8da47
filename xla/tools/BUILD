load("//build_tools:rules.bzl", "kiln_fuzzer", "kiln_library", "kiln_test")

package(default_visibility = ["//xla:__subpackages__"])

_ARRAY_FILES = [
    "array_files",
    "npy",
    "zip",
]

# Apart from the command, so that its tests need not link the compiler.
kiln_library(
    name = "array_files",
    srcs = [name + ".cc" for name in _ARRAY_FILES],
    hdrs = [name + ".h" for name in _ARRAY_FILES],
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "@toolchain//:zlib",
    ],
)

# What a subcommand builds on.
kiln_library(
    name = "command",
    srcs = [
        "command.cc",
        "program_argument.cc",
    ],
    hdrs = [
        "command.h",
        "program_argument.h",
    ],
    deps = [
        "//xla/api:exporter",
        "//xla/api:loader",
        "//xla/backends",
        "//xla/base",
        "//xla/client",
        "//xla/hlo",
        "//xla/runtime:artifact",
        "//xla/runtime/custom:user_kernels",
        "//xla/runtime/format",
        "//xla/translate",
    ],
)

# The `kiln` command. It goes into the plugin's shared library, so that the wheel holds LLVM once.
kiln_library(
    name = "tools",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "main.cc",
    ] + glob(["*_command.cc"]),
    hdrs = ["main.h"],
    deps = [
        ":array_files",
        ":command",
        "//xla/api:exporter",
        "//xla/backends",
        "//xla/base",
        "//xla/client",
        "//xla/client:execution",
        "//xla/hlo",
        "//xla/passes",
        "//xla/tuning",
    ],
    alwayslink = True,
)

kiln_test(
    name = "tools_test",
    deps = [":array_files"],
)

kiln_fuzzer(
    name = "array_files_fuzzer",
    corpus = glob(["corpus/*"]),
    deps = [":array_files"],
)
