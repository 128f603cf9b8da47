exports_files([
    ".clang-tidy",
    "docs/flags.md",
    "pyproject.toml",
])
