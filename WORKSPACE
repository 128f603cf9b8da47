workspace(name = "kiln")

load("//build_tools:workspace.bzl", "kiln_workspace")

kiln_workspace(path = ".")
