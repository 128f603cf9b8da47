load("//build_tools:python.bzl", "kiln_pytest")

# As a user's library, it links nothing of Kiln's.
cc_binary(
    name = "libkernels.so",
    testonly = True,
    srcs = [
        "kernels.cc",
        "//xla/runtime/custom:kiln_kernel.h",
    ],
    linkshared = True,
)

_ON_EVERY_PLATFORM = [
    "test_attention.py",
    "test_custom_kernels.py",
]

_DATA = [
    ":libkernels.so",
    "//examples/serving:serve.py",
    "//tests:conftest.py",
]

kiln_pytest(
    name = "host_test",
    srcs = _ON_EVERY_PLATFORM + [
        "test_gpu_kernels.py",
        "test_tuning.py",
    ],
    data = _DATA + [
        "//benchmarks:compare.py",
        "//benchmarks:timing.py",
        "//benchmarks/attention:cases.py",
        "//benchmarks/attention:sweep.py",
        "//xla/stream_executor/test_drivers",
        "//xla/stream_executor/test_drivers:kernels.cuda",
        "//xla/stream_executor/test_drivers:kernels.rocm",
    ],
)

kiln_pytest(
    name = "emulator_test",
    srcs = _ON_EVERY_PLATFORM,
    args = ["--platforms=kiln_emulator"],
    data = _DATA,
)

kiln_pytest(
    name = "real_model_test",
    srcs = ["test_real_model.py"],
    data = _DATA,
    requirements = "//examples/serving:requirements.txt",
    tags = ["manual"],
)
