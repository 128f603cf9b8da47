package(default_visibility = ["//visibility:public"])

exports_files(["requirements.txt"])

filegroup(
    name = "resnet18",
    srcs = [
        "CMakeLists.txt",
        "classify.c",
        "classify.cc",
        "resnet18.py",
    ],
)
