# libkiln.so is also the JAX plugin and the `kiln` command, so that the wheel holds LLVM once.
[
    cc_binary(
        name = name,
        additional_linker_inputs = ["exports.lds"],
        linkopts = [
            "-Wl,--version-script=$(location exports.lds)",
            "-Wl,--undefined-version",
            "-Wl,--build-id=fast",
            "-Wl,--no-undefined",
            # LLVM's initialisers then lie together, and loading touches 13 MB less of the file.
            "-Wl,-z,keep-text-section-prefix",
            "-Wl,-soname," + name,
        ],
        linkshared = True,
        visibility = ["//visibility:public"],
        deps = deps,
    )
    for name, deps in {
        "libkiln.so": [
            "//xla/api",
            "//xla/pjrt",
            "//xla/profiler",
            "//xla/tools",
        ],
        "libkiln_runtime.so": ["//xla/api:runtime"],
    }.items()
]
