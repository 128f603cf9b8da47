"""clang-tidy as one cached action per source file: build_tools/bazel build --config=tidy //..."""

load("@toolchain//:paths.bzl", "LINTER_PREFIX", "PREFIX")

# The linter is not part of the toolchain, so it must be told where the toolchain's headers are.
_TOOLCHAIN_FLAGS = [
    "--target=x86_64-conda-linux-gnu",
    "--gcc-toolchain=" + PREFIX,
    "--sysroot=" + PREFIX + "/x86_64-conda-linux-gnu/sysroot",
    "-isystem" + PREFIX + "/include",
]

def _clang_tidy(target, context):
    if CcInfo not in target:
        return []
    compilation = target[CcInfo].compilation_context

    # Without carets, clang does not count aloud the findings in other people's headers.
    flags = ["-std=c++20", "-DNDEBUG", "-w", "-fno-caret-diagnostics"]
    named = getattr(context.rule.attr, "additional_compiler_inputs", [])
    flags += [context.expand_location(flag, named).replace("'", "") for flag in getattr(context.rule.attr, "copts", [])]
    flags += _TOOLCHAIN_FLAGS
    flags += ["-iquote" + folder for folder in compilation.quote_includes.to_list() + compilation.includes.to_list()]
    flags += ["-D" + define for define in compilation.defines.to_list() + compilation.local_defines.to_list()]
    stamps = []
    for source in getattr(context.rule.files, "srcs", []):
        if not source.is_source or source.extension != "cc":
            continue
        path_in_package = source.short_path.removeprefix(target.label.package + "/")
        stamp = context.actions.declare_file("%s.tidy/%s" % (target.label.name, path_in_package))
        context.actions.run_shell(
            command = '"$@" && touch ' + stamp.path,
            arguments = [LINTER_PREFIX + "/bin/clang-tidy", "--quiet", "--config-file=.clang-tidy", source.path, "--"] + flags,
            inputs = depset([source, context.file._config], transitive = [compilation.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
