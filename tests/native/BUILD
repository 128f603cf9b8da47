load("@toolchain//:paths.bzl", "PREFIX")
load("//build_tools:python.bzl", "INSTALLER_VARIABLES", "kiln_pytest")

RUNNER = [
    "driver.c",
    "run_model.sh",
]

EMULATOR = [
    "qemu.lock",
    "//build_tools:installer",
]

cc_library(
    name = "programs",
    testonly = True,
    srcs = ["programs_test.cc"],
    copts = ["-O0"],
    deps = [
        "//xla/backends/cpu",
        "//xla/codegen/testing",
        "//xla/native",
        "//xla/testing",
        "@toolchain//:gtest_main",
    ],
    alwayslink = True,
)

[cc_test(
    name = name,
    data = RUNNER + EMULATOR,
    env = {
        "KILN_TEST_SEEDS": seeds,
        "KILN_TEST_TARGET": target,
        "KILN_TOOLCHAIN": PREFIX,
    },
    env_inherit = INSTALLER_VARIABLES,
    tags = tags,
    deps = [":programs"],
) for name, target, seeds, tags in [
    ("programs_test", "host", "10", []),
    (
        "aarch64_programs_test",
        "aarch64",
        "200",
        ["manual"],
    ),
]]

kiln_pytest(
    name = "native_test",
    srcs = [
        "test_interface.py",
        "test_routines.py",
    ],
    data = RUNNER,
)

kiln_pytest(
    name = "aarch64_routines_test",
    srcs = ["test_routines.py"],
    data = RUNNER + EMULATOR,
    environment = {"KILN_TEST_TARGET": "aarch64"},
    tags = ["manual"],
)

test_suite(
    name = "aarch64",
    tags = ["manual"],
    tests = [
        ":aarch64_programs_test",
        ":aarch64_routines_test",
    ],
)

kiln_pytest(
    name = "resnet18_test",
    srcs = ["test_resnet18.py"],
    data = ["//examples/resnet18"],
    requirements = "//examples/resnet18:requirements.txt",
    tags = ["manual"],
)
