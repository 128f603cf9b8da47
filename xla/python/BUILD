load("//build_tools:python.bzl", "kiln_python_program", "kiln_site")

# With PYTHONPATH=bazel-bin/xla/python/site, any Python that has JAX can select Kiln.
kiln_site(
    name = "site",
    package = glob(["*/*.py"]) + ["//xla/pjrt:libkiln_pjrt.so"],
    visibility = ["//visibility:public"],
)

# The `kiln` command, from a checkout.
kiln_python_program(
    name = "command",
    main = "kiln/__main__.py",
)
