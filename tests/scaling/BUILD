load("//build_tools:rules.bzl", "kiln_test")

kiln_test(
    name = "large_programs_test",
    deps = [
        "//xla/client",
        "//xla/testing",
    ],
)
