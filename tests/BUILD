load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:python.bzl", "kiln_pytest")
load("//build_tools:rules.bzl", "kiln_test")

exports_files(glob(["*.py"]))

# What a user of jax.ffi would write, against the headers that jaxlib ships.
cc_binary(
    name = "libffi_targets.so",
    testonly = True,
    srcs = ["ffi_targets.cc"],
    copts = [
        "-O0",
        "-isystem",
        PREFIX + "/lib/python3.12/site-packages/jaxlib/include",
    ],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
)

kiln_pytest(
    name = "jax_test",
    srcs = glob(["test_*.py"]),
    data = [
        "conftest.py",
        ":libffi_targets.so",
        "//examples:distilgpt2.py",
        "//examples:quickstart.py",
    ],
)

kiln_test(
    name = "random_programs_test",
    deps = [
        "//xla/client",
        "//xla/testing",
        "//xla/tools:array_files",
    ],
)
