load("//build_tools:python.bzl", "kiln_pytest")

kiln_pytest(
    name = "export_test",
    srcs = ["test_export.py"],
    data = [
        "//tests:conftest.py",
        "//tests:libffi_targets.so",
        "//xla/api:samples",
    ],
)
