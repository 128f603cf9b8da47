load("@toolchain//:paths.bzl", "PREFIX")

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "fuzzing",
    define_values = {"fuzzing": "true"},
)

# A fuzzer's main function.
cc_library(
    name = "fuzzer_main",
    testonly = True,
    srcs = select({
        ":fuzzing": [],
        "//conditions:default": ["replay.cc"],
    }),
    linkopts = select({
        ":fuzzing": ["-fsanitize=fuzzer"],
        "//conditions:default": [],
    }),
)

cc_library(
    name = "tsan_suppressions",
    srcs = ["tsan_suppressions.cc"],
    linkstatic = True,
    alwayslink = True,
)

# Runs a program that is not instrumented, so that it can load a library that is. ASan must find the C++
# library at the start, to follow exceptions.
sh_binary(
    name = "preload_asan",
    srcs = ["preload_asan.sh"],
)

genrule(
    name = "preload_asan_script",
    outs = ["preload_asan.sh"],
    cmd = """printf '#!/bin/sh\\nLD_PRELOAD="{0}/libclang_rt.asan-x86_64.so:{0}/libstdc++.so.6" exec "$$@"\\n' > $@""".format(PREFIX + "/lib"),
)
