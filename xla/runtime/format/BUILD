load("//build_tools:rules.bzl", "kiln_library", "kiln_proto_library", "kiln_test")

kiln_proto_library(
    name = "manifest_proto",
    src = "manifest.proto",
)

kiln_library(
    name = "format",
    visibility = ["//visibility:public"],
    deps = [
        ":manifest_proto",
        "//xla/base",
    ],
)

kiln_test(
    name = "format_test",
    deps = [":format"],
)
