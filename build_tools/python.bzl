"""Rules for Python: the importable package, and programs and tests that run with it."""

load("@toolchain//:paths.bzl", "PREFIX")

_PYTHON = PREFIX + "/bin/python"
_SITE = "//xla/python:site"

def _site(context):
    files = []
    for source in context.files.package:
        is_own = source.owner.package == context.label.package
        path = source.owner.name if is_own else "kiln/" + source.basename
        link = context.actions.declare_file("%s/%s" % (context.label.name, path))
        context.actions.symlink(output = link, target_file = source)
        files.append(link)
    metadata = [
        context.actions.declare_file("%s/kiln_xla.dist-info/%s" % (context.label.name, name))
        for name in ["METADATA", "entry_points.txt"]
    ]
    inputs = [context.file._writer, context.file._pyproject]
    context.actions.run(
        executable = _PYTHON,
        arguments = [file.path for file in inputs] + [metadata[0].dirname],
        inputs = inputs,
        outputs = metadata,
        mnemonic = "PythonMetadata",
    )
    return DefaultInfo(files = depset(files + metadata))

kiln_site = rule(
    doc = "A folder for PYTHONPATH: the `kiln` package, as links to its files, and its entry points.",
    implementation = _site,
    attrs = {
        "package": attr.label_list(allow_files = True),
        "_pyproject": attr.label(default = "//:pyproject.toml", allow_single_file = True),
        "_writer": attr.label(default = "//build_tools:packaging/metadata.py", allow_single_file = True),
    },
)

_LAUNCHER = """#!/bin/sh
root="$(realpath "${{TEST_SRCDIR:-$0.runfiles}}")/{workspace}"
cd "${{BUILD_WORKING_DIRECTORY:-.}}"  # Under `bazel run`, paths in arguments start where the user is.
export PYTHONPATH="$root/xla/python/site:$root" PYTHONNOUSERSITE=1
prefix={prefix} || exit
exec "$prefix/bin/python" {arguments} "$@"
"""

# Bazel hides these from tests. Installing packages and models needs them, for caches and the network.
INSTALLER_VARIABLES = ["HOME", "XDG_CACHE_HOME", "HTTPS_PROXY", "NO_PROXY", "PIP_CERT", "PIP_INDEX_URL"] + [
    "HF_HUB_DISABLE_XET",
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "HF_HUB_ETAG_TIMEOUT",
    "SSL_CERT_FILE",
]

def _launcher(context):
    script = context.actions.declare_file(context.label.name)
    arguments = context.attr.python_arguments + ['"$root/%s"' % file.short_path for file in context.files.mains]
    files, prefix = context.files.mains + context.files.data, "'%s'" % PREFIX
    if context.file.requirements:
        files += context.files._installer + [context.file.requirements]
        prefix = '''"$('%s' "$root/build_tools/toolchain.py" "$root/%s")"''' % (_PYTHON, files[-1].short_path)
    installs = context.attr.testonly and context.files._installer[0] in files
    text = _LAUNCHER.format(workspace = context.workspace_name, prefix = prefix, arguments = " ".join(arguments))
    context.actions.write(script, text, is_executable = True)
    return [
        DefaultInfo(executable = script, runfiles = context.runfiles(files)),
        RunEnvironmentInfo(context.attr.environment, INSTALLER_VARIABLES if installs else []),
    ]

_LAUNCHER_ATTRIBUTES = {
    "data": attr.label_list(allow_files = True),
    "environment": attr.string_dict(),
    "mains": attr.label_list(allow_files = [".py"]),
    "python_arguments": attr.string_list(),
    "requirements": attr.label(allow_single_file = [".txt"], doc = "Pinned PyPI packages, installed on first use."),
    "_installer": attr.label(default = "//build_tools:installer"),
}
_python_program = rule(implementation = _launcher, attrs = _LAUNCHER_ATTRIBUTES, executable = True)
_python_test = rule(implementation = _launcher, attrs = _LAUNCHER_ATTRIBUTES, test = True)

def kiln_python_program(name, main = None, data = [], **attributes):
    """A Python program, NAME.py by default, that runs on the toolchain's Python with Kiln installed."""
    _python_program(name = name, mains = [main or name + ".py"], data = data + [_SITE], **attributes)

def kiln_python_test(name, **attributes):
    """The program NAME.py as a test, which passes if it exits with 0."""
    _python_test(name = name, mains = [name + ".py"], data = [_SITE], **attributes)

def kiln_pytest(name, srcs, data = [], **attributes):
    """Runs pytest on `srcs` with Kiln installed. `data` holds conftest.py and whatever they import."""
    _python_test(
        name = name,
        python_arguments = ["-m pytest -q -p no:cacheprovider", '--junitxml="${XML_OUTPUT_FILE:-/dev/null}"'],
        mains = srcs,
        data = data + [_SITE, "//:pyproject.toml"],
        **attributes
    )
