load("//build_tools:rules.bzl", "kiln_library")

ROUTINES = {
    "AARCH64": "//xla/native/support:routines_aarch64",
    "X86_64": "//xla/native/support:routines_x86_64",
}

cc_library(
    name = "embedded_routines",
    srcs = ["embedded_routines.cc"],
    hdrs = ["embedded_routines.h"],
    additional_compiler_inputs = ROUTINES.values(),
    copts = ["-DKILN_ROUTINES_%s='\"$(location %s)\"'" % entry for entry in ROUTINES.items()],
)

kiln_library(
    name = "native",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "embedded_routines.cc",
            "*_test.cc",
        ],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":embedded_routines",
        "//xla/base",
        "//xla/codegen",
        "//xla/native/support:abi",
        "//xla/runtime:artifact",
        "//xla/runtime/builtin",
        "//xla/runtime/format",
        "//xla/runtime/sort:portable",
        "@toolchain//:llvm",
    ],
)
