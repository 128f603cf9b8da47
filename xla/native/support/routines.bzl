"""Gathers all that native output may link into one relocatable object for each architecture."""

load("@toolchain//:paths.bzl", "PREFIX")

_FLAGS = "//command_line_option:copt"
_PLATFORMS = "//command_line_option:platforms"

# The x86 objects are the very ones that the rest of Kiln links, unless those are built for a sanitizer.
def _platform(settings, attributes):
    is_arm = attributes.architecture == "aarch64"
    return {_FLAGS: [], _PLATFORMS: ["@toolchain//:arm_platform"] if is_arm else settings[_PLATFORMS]}

_for_architecture = transition(
    implementation = _platform,
    inputs = [_PLATFORMS],
    outputs = [_FLAGS, _PLATFORMS],
)

def _routines_object(context):
    objects = []
    for input in context.attr.library[0][CcInfo].linking_context.linker_inputs.to_list():
        for library in input.libraries:
            objects += library.pic_objects
    output = context.actions.declare_file(context.label.name + ".o")

    # Sections stay apart, since a model takes only those that it reaches. libgcc has complex and quadruple
    # arithmetic.
    flags = ["--unique"] + ["--wrap=" + name for name in ["malloc", "calloc", "realloc", "free"]]
    context.actions.run(
        executable = PREFIX + "/bin/clang",
        arguments = [
            "--target=%s-conda-linux-gnu" % context.attr.architecture,
            "--no-default-config",
            "-fuse-ld=lld",
            "-r",
            "-Wl," + ",".join(flags),
            "-o",
            output.path,
        ] + [file.path for file in objects] + ["-lgcc"],
        inputs = objects,
        outputs = [output],
        mnemonic = "GatherRoutines",
    )
    return DefaultInfo(files = depset([output]))

routines_object = rule(
    implementation = _routines_object,
    attrs = {
        "architecture": attr.string(values = ["aarch64", "x86_64"]),
        "library": attr.label(cfg = _for_architecture, providers = [CcInfo]),
    },
)
