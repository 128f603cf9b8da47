load("@toolchain//:paths.bzl", "PREFIX")

# These need the vendor's headers. Name another place for them with --test_env=CUDA_HOME=... or ROCM_PATH=...
[sh_test(
    name = vendor + "_test",
    srcs = ["check.sh"],
    args = [
        PREFIX + "/bin/clang",
        "$(location %s.cc)" % vendor,
        variable,
        usual_root,
    ],
    data = [
        "matches.h",
        vendor + ".cc",
        header,
        "//xla/stream_executor/gpu:driver_abi.h",
    ],
    tags = ["manual"],
) for vendor, header, variable, usual_root in [
    ("cuda", "//xla/stream_executor/cuda:cuda_abi.h", "CUDA_HOME", "/usr/local/cuda"),
    ("hip", "//xla/stream_executor/rocm:hip_abi.h", "ROCM_PATH", "/opt/rocm"),
]]
