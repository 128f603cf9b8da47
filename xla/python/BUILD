load("//build_tools:python.bzl", "kiln_site")

# With PYTHONPATH=bazel-bin/xla/python/site, any Python that has JAX can select Kiln.
kiln_site(
    name = "site",
    package = glob(["kiln/*.py"]) + ["//xla/pjrt:libkiln_pjrt.so"],
    visibility = ["//visibility:public"],
)
