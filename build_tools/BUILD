exports_files(glob(["packaging/*.py"]))

filegroup(
    name = "installer",
    srcs = [
        "toolchain.lock",
        "toolchain.py",
    ],
    visibility = ["//visibility:public"],
)
