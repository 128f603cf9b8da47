load("//build_tools:python.bzl", "kiln_python_program", "kiln_site")

# What C and C++ programs build against: each file's place in the site, and its source.
_DEVELOPMENT_FILES = {
    "kiln/cmake/KilnConfig.cmake": "templates/KilnConfig.cmake",
    "kiln/cmake/KilnConfigVersion.cmake": "templates/KilnConfigVersion.cmake",
    "kiln/include/kiln/builder.h": "//xla/api:kiln/builder.h",
    "kiln/include/kiln/c_api.h": "//xla/api:kiln/c_api.h",
    "kiln/include/kiln/kernel.h": "//xla/runtime/custom:kiln_kernel.h",
    "kiln/include/kiln/kiln.h": "//xla/api:kiln/kiln.h",
    "kiln/pkgconfig/kiln.pc": "templates/kiln.pc",
    "kiln/pkgconfig/kiln_runtime.pc": "templates/kiln.pc",
}

[
    genrule(
        name = place,
        srcs = [
            source,
            "//:pyproject.toml",
        ],
        outs = ["expanded/" + place],
        cmd = """
            version=$$(sed -n 's/^version = "\\(.*\\)"/\\1/p' $(location //:pyproject.toml))
            sed "s/@VERSION@/$$version/; s/@LIBRARY@/$$(basename $@ .pc)/" $(location %s) > $@
        """ % source,
    )
    for place, source in _DEVELOPMENT_FILES.items()
]

# With PYTHONPATH=bazel-bin/xla/python/site, any Python that has JAX can select Kiln.
kiln_site(
    name = "site",
    package = glob(["*/*.py"]) + _DEVELOPMENT_FILES.keys() + [
        "//xla:libkiln.so",
        "//xla:libkiln_runtime.so",
    ],
    visibility = ["//visibility:public"],
)

# The `kiln` command, from a checkout.
kiln_python_program(
    name = "command",
    main = "kiln/__main__.py",
)
