load("//build_tools:rules.bzl", "kiln_library")

package(default_testonly = True)

kiln_library(
    name = "testing",
    srcs = [
        "accuracy.cc",
        "element_kernel.cc",
    ],
    visibility = [
        "//tests/native:__pkg__",
        "//xla/codegen:__pkg__",
    ],
    deps = [
        "//xla/codegen",
        "//xla/runtime:loaded_code",
    ],
)

cc_binary(
    name = "measure_accuracy",
    srcs = ["measure_accuracy.cc"],
    tags = ["manual"],
    deps = [":testing"],
)
