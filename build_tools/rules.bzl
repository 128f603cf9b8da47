"""The rules that Kiln's BUILD files use."""

load("@toolchain//:paths.bzl", "PREFIX")

def kiln_library(name, deps = [], **attributes):
    """A C++ library: by default every source and header of its folder but tests and fuzzers."""
    attributes.setdefault("srcs", native.glob(["*.cc"], exclude = ["*_fuzzer.cc", "*_test.cc"], allow_empty = True))
    attributes.setdefault("hdrs", native.glob(["*.h"], allow_empty = True))
    native.cc_library(name = name, deps = deps + ["@toolchain//:abseil"], linkstatic = True, **attributes)

def kiln_portable_library(name, copts = [], **attributes):
    """A library that native output links too, on x86 and on Arm.

    It may use the C library, and of everything else only what headers define. xla/native/support supplies
    the little that those headers need.
    """
    kiln_library(name, copts = copts + ["-fno-exceptions", "-fno-rtti"], **attributes)

def kiln_test(name, deps = [], **attributes):
    """A GoogleTest binary: by default every *_test.cc of its folder."""
    attributes.setdefault("srcs", native.glob(["*_test.cc"], allow_empty = True))
    native.cc_test(
        name = name,
        # Test bodies are slow to optimise and gain nothing from it.
        copts = ["-O0"],
        deps = deps + ["@toolchain//:gtest_main"],
        **attributes
    )

def kiln_fuzzer(name, corpus, deps = [], data = [], **attributes):
    """NAME.cc as a libFuzzer program under --config=fuzz, and otherwise as a test that replays `corpus`."""
    attributes.setdefault("srcs", [name + ".cc"])
    native.filegroup(name = name + "_corpus", srcs = corpus)
    native.cc_test(
        name = name,
        args = select({
            Label("//build_tools/sanitizers:fuzzing"): [],
            "//conditions:default": ["$(rootpaths %s_corpus)" % name],
        }),
        data = data + [name + "_corpus"],
        deps = deps + [Label("//build_tools/sanitizers:fuzzer_main"), "@toolchain//:abseil"],
        **attributes
    )

def kiln_proto_library(name, src, **attributes):
    """The C++ code of one self-contained .proto file."""
    stem = src.removesuffix(".proto")
    root = Label(":rules.bzl").workspace_root or "."  # Kiln may be another workspace's dependency.
    native.genrule(
        name = name + "_sources",
        srcs = [src],
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        cmd = PREFIX + "/bin/protoc --proto_path=%s --cpp_out=lite:$(GENDIR)/%s $<" % (root, root),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        deps = ["@toolchain//:protobuf"],
        **attributes
    )
