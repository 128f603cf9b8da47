exports_files(["packaging/metadata.py"])

filegroup(
    name = "installer",
    srcs = [
        "toolchain.lock",
        "toolchain.py",
    ],
    visibility = ["//visibility:public"],
)
