load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "translate",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "@toolchain//:mlir",
    ],
)

# The oldest format, and the one that the plugin asks JAX for.
VERSIONS = [
    "0.9.0",
    "1.15.0",
]

[
    genrule(
        name = "program_" + version,
        testonly = True,
        srcs = [
            "testdata/serialize.py",
            "testdata/program.mlir",
        ],
        outs = ["program_%s.mlirbc" % version],
        cmd = "%s/bin/python $(SRCS) %s $@" % (PREFIX, version),
    )
    for version in VERSIONS
]

kiln_test(
    name = "translate_test",
    data = [":program_" + version for version in VERSIONS],
    deps = [
        ":translate",
    ],
)
