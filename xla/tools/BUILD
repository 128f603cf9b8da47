load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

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
    visibility = ["//xla/pjrt:__pkg__"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "@toolchain//:zlib",
    ],
)

# The `kiln` command. It goes into the plugin's shared library, so that the wheel holds LLVM once.
kiln_library(
    name = "tools",
    srcs = [
        "arguments.cc",
        "commands.cc",
    ],
    hdrs = [
        "arguments.h",
        "commands.h",
    ],
    visibility = ["//xla/pjrt:__pkg__"],
    deps = [
        ":array_files",
        "//xla/backends",
        "//xla/base",
        "//xla/client",
        "//xla/client:execution",
        "//xla/hlo",
        "//xla/passes",
    ],
    alwayslink = True,
)

kiln_test(
    name = "tools_test",
    deps = [":array_files"],
)
