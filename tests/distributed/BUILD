load("//build_tools:python.bzl", "kiln_pytest")

SUPPORT = [
    "cluster.py",
    "//examples/distributed:train_gpt.py",
]

kiln_pytest(
    name = "distributed",
    srcs = ["test_cluster.py"],
    data = SUPPORT,
    requirements = "//examples/distributed:mpich.txt",
)

# Needs root and iproute2: build_tools/bazel run //tests/distributed:namespaces
kiln_pytest(
    name = "namespaces",
    srcs = ["test_namespaces.py"],
    data = SUPPORT,
    requirements = "//examples/distributed:mpich.txt",
    tags = ["manual"],
)
