load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:rules.bzl", "kiln_fuzzer", "kiln_library", "kiln_test")

kiln_library(
    name = "translate",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/translate/vhlo",
    ],
)

# One for each version of the container. The last is the one that the plugin asks JAX for.
VERSIONS = [
    "0.9.0",
    "0.10.0",
    "0.12.0",
    "0.14.0",
    "1.15.0",
]

SOURCES = [("program", version) for version in VERSIONS] + [(
    "rare",
    VERSIONS[-1],
)]

[
    genrule(
        name = "%s_%s" % (stem, version),
        srcs = [
            "testdata/serialize.py",
            "testdata/%s.mlir" % stem,
        ],
        outs = ["%s_%s.mlirbc" % (stem, version)],
        cmd = "%s/bin/python $(SRCS) %s $@" % (PREFIX, version),
    )
    for stem, version in SOURCES
]

# The second are as JAX wrote them.
PROGRAMS = [":%s_%s" % source for source in SOURCES] + glob(["testdata/jax/*"])

kiln_test(
    name = "translate_test",
    data = PROGRAMS,
    deps = [
        ":translate",
    ],
)

kiln_fuzzer(
    name = "import_fuzzer",
    corpus = PROGRAMS + glob(
        ["testdata/findings/*"],
        allow_empty = True,
    ),
    deps = [":translate"],
)
