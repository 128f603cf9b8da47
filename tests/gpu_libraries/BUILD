load("//build_tools:python.bzl", "kiln_pytest")

SOURCES = [
    "test_convolutions.py",
    "test_fourier.py",
    "test_fp8.py",
    "test_linear_algebra.py",
    "test_products.py",
]

DATA = [
    "conftest.py",
    "support.py",
    "//tests:conftest.py",
]

kiln_pytest(
    name = "sample",
    srcs = SOURCES,
    args = ["--sample=6"],
    data = DATA,
)

# On a GPU, add --test_arg=--platforms=kiln_cuda.
kiln_pytest(
    name = "whole",
    size = "large",
    srcs = SOURCES,
    data = DATA,
    tags = ["manual"],
)

kiln_pytest(
    name = "flax",
    srcs = ["test_flax.py"],
    data = DATA,
    requirements = "//tests/ecosystem:ecosystem.txt",
    tags = ["manual"],
)
