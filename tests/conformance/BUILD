load("//build_tools:python.bzl", "kiln_python_test")

# Its vectors are not part of Kiln; stablehlo_vectors.py says where they come from and how to pass them.
kiln_python_test(
    name = "stablehlo_vectors",
    size = "large",
    tags = ["manual"],
)

test_suite(
    name = "conformance",
    tags = ["manual"],
    tests = [":stablehlo_vectors"],
)
