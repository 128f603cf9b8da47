load("//build_tools:python.bzl", "kiln_pytest")

kiln_pytest(
    name = "gpu_test",
    srcs = [
        "test_gpu_arrays.py",
        "test_gpu_backends.py",
        "test_gpu_drivers.py",
        "test_gpu_long_runs.py",
        "//tests:test_callbacks.py",
        "//tests:test_devices.py",
        "//tests:test_transformations.py",
    ],
    args = ["--platforms=kiln_emulator"],
    data = [
        "//tests:conftest.py",
        "//tests:libffi_targets.so",
        "//xla/stream_executor/test_drivers",
    ],
)

kiln_pytest(
    name = "reports_test",
    srcs = ["//tests:test_reports.py"],
    # The emulator takes too long over an array of 2 GiB.
    args = [
        "--platforms=kiln_emulator",
        "-k='not beyond_32_bits'",
    ],
    data = ["//tests:conftest.py"],
)
