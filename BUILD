exports_files([
    ".clang-tidy",
    "pyproject.toml",
])
