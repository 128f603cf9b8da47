exports_files([
    ".clang-tidy",
    "LICENSE",
    "docs/flags.md",
    "pyproject.toml",
])
