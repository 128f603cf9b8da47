load("//build_tools:python.bzl", "kiln_pytest")
load("//build_tools:rules.bzl", "kiln_test")

# Apart from the other tests of JAX, since it needs four devices.
kiln_pytest(
    name = "sharding_test",
    srcs = ["test_sharding.py"],
)

kiln_test(
    name = "random_shardings_test",
    deps = [
        "//xla/client",
        "//xla/testing",
    ],
)
