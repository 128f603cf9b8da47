exports_files([
    ".clang-tidy",
    "LICENSE",
    "docs/flags.md",
    "pyproject.toml",
])

filegroup(
    name = "pages",
    srcs = glob(["docs/*.md"]),
    visibility = ["//tests/docs:__pkg__"],
)
