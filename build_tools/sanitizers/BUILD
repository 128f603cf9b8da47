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
