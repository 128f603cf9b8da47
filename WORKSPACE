workspace(name = "kiln")

load("//third_party:toolchain.bzl", "toolchain_repository")

toolchain_repository(name = "toolchain")

register_toolchains("@toolchain//:cc")

# Bazel's built-in rules load these three, and would otherwise download them.
[
    local_repository(
        name = name,
        path = "third_party/stubs/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
