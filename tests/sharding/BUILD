load("//build_tools:python.bzl", "kiln_pytest")

# Apart from the other tests of JAX, since it needs four devices.
kiln_pytest(
    name = "sharding_test",
    srcs = ["test_sharding.py"],
)
