load("//build_tools:rules.bzl", "kiln_fuzzer", "kiln_library", "kiln_test")

kiln_library(
    name = "hlo",
    srcs = glob(
        ["**/*.cc"],
        exclude = [
            "**/*_fuzzer.cc",
            "**/*_test.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = ["testing.h"],
    ),
    visibility = ["//visibility:public"],
    deps = ["//xla/base"],
)

kiln_library(
    name = "testing",
    testonly = True,
    srcs = [],
    hdrs = ["testing.h"],
    visibility = ["//visibility:public"],
    deps = [":hlo"],
)

kiln_test(
    name = "hlo_test",
    srcs = glob(["**/*_test.cc"]),
    data = [":parser_fuzzer_corpus"],
    deps = [":testing"],
)

kiln_fuzzer(
    name = "parser_fuzzer",
    srcs = ["text/parser_fuzzer.cc"],
    corpus = glob(["text/corpus/*"]),
    deps = [":hlo"],
)
