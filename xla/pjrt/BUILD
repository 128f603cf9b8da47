load("//build_tools:rules.bzl", "kiln_library", "kiln_proto_library")

kiln_proto_library(
    name = "messages_proto",
    src = "messages.proto",
)

kiln_proto_library(
    name = "xspace_proto",
    src = "xspace.proto",
)

kiln_library(
    name = "pjrt",
    visibility = ["//xla:__pkg__"],
    deps = [
        ":messages_proto",
        ":xspace_proto",
        "//xla/backends",
        "//xla/base",
        "//xla/client",
        "//xla/client:execution",
        "//xla/hlo",
        "//xla/passes",
        "//xla/pjrt/kernels",
        "//xla/runtime",
        "//xla/runtime:artifact",
        "//xla/runtime/collectives",
        "//xla/runtime/custom:user_kernels",
        "//xla/runtime/ffi",
        "//xla/spmd",
        "//xla/stream_executor",
        "//xla/tools:array_files",
        "//xla/translate",
        "@toolchain//:llvm",
    ],
    # Its entry points are called only from outside.
    alwayslink = True,
)
