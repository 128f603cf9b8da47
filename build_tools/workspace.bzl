"""What a workspace needs in order to build Kiln, whether it is Kiln's own or one that depends on Kiln."""

load("//third_party:toolchain.bzl", "toolchain_repository")

def kiln_workspace(path):
    """Declares and registers the toolchain.

    Args:
      path: Kiln's checkout, from the root of the workspace.
    """
    toolchain_repository(name = "toolchain")
    native.register_toolchains("@toolchain//:arm_cc", "@toolchain//:cc")

    # Bazel's built-in rules load these three, and would otherwise download them.
    for name in ["bazel_skylib", "rules_cc", "rules_python"]:
        if not native.existing_rule(name):
            native.local_repository(name = name, path = "%s/third_party/stubs/%s" % (path, name))
