"""Native output as a C programmer meets it: headers, linking and refusals."""

import ctypes
import os
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "kiln"

import jax
import jax.numpy as jnp
import kiln
import numpy as np
import pytest

TOOLS = Path(sys.base_prefix) / "bin"
CC = shutil.which("cc") or TOOLS / "clang"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TOOLS}")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_several_models_link_into_one_c_program():
    weights = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 3
    x = np.zeros((8, 64), np.float32)
    kiln.compile(lambda x: (x @ weights).sum(), x).save("first.o", emit="object")
    kiln.compile(lambda x: jnp.sort(x @ weights.T)[0, -1], x).save("second.o", emit="object")
    kiln.compile(lambda x: x.sum(), x).save("libthird.so", emit="shared")
    Path("main.c").write_text("""
        #include <stdio.h>
        #include "first.h"
        #include "second.h"
        #include "third.h"
        int main(void) {
          float x[FIRST_X_SIZE], a, b, c;
          int i, shape[FIRST_X_RANK] = FIRST_X_SHAPE;
          for (i = 0; i < FIRST_X_SIZE; ++i) x[i] = 1;
          i = first_run(x, &a, NULL) | second_run(x, &b, second_create_workspace()) | third_run(x, &c, NULL);
          printf("%d %d %g %g %g", i, shape[1], a, b, c);
          return 0;
        }""")
    strict = "-std=c89", "-pedantic", "-Wall", "-Wextra", "-Werror"
    output_of(
        CC,
        *strict,
        "main.c",
        "first.o",
        "second.o",
        "-L.",
        "-lthird",
        "-Wl,-rpath,$ORIGIN",
        "-lm",
        "-pthread",
    )
    assert output_of("./a.out") == "0 64 32760 65 512"


@pytest.mark.parametrize("linker", [CC, TOOLS / "ld.lld"])
def test_a_small_model_is_small_and_needs_only_the_c_library(monkeypatch, linker):
    monkeypatch.setenv("KILN_LINKER", str(linker))
    first, second = (
        np.full((64, 128), 0.5, np.float32) + np.eye(64, 128, dtype=np.float32),
        np.eye(128, 10, dtype=np.float32),
    )
    x, result = np.ones((16, 64), np.float32), np.zeros((16, 10), np.float32)
    kiln.compile(lambda x: jax.nn.relu(x @ first) @ second, x).save("libmlp.so", emit="shared")
    assert Path("libmlp.so").stat().st_size < 1_000_000
    needed = [
        line for line in output_of(TOOLS / "llvm-readelf", "-d", "libmlp.so").splitlines() if "NEEDED" in line
    ]
    assert all(
        any(name in line for name in ("libc.so", "libm.so", "libpthread.so", "ld-linux")) for line in needed
    )
    exported = output_of(TOOLS / "llvm-nm", "-Dj", "--defined-only", "libmlp.so").split()
    assert [name for name in exported if not name.startswith("_")] == [
        f"mlp_{name}" for name in ("create_workspace", "run", "run_buffers", "workspace_size")
    ]
    assert ctypes.CDLL("./libmlp.so").mlp_run(x.ctypes, result.ctypes, None) == 0
    assert (result == 33).all()


def test_any_names_make_a_valid_header():
    names = ["int", "Int", "workspace", "*/ ??/", "3d", "size_t", "ü", "a\nb\\"]
    function = kiln.compile(
        lambda class_: {"errno": sum(class_.values())}, dict.fromkeys(names, np.float32(0))
    )
    function.save("out.o", emit="object", name="Odd_1")
    for language in "c", "c++":
        output_of(
            TOOLS / "clang",
            "-x",
            language,
            "-include",
            "errno.h",
            "-Wall",
            "-Werror",
            "-fsyntax-only",
            "Odd_1.h",
        )
    with pytest.raises(Exception, match="must be a C identifier"):
        function.save("out.o", emit="object", name="../out")


@pytest.mark.parametrize(
    "function, complaint",
    [
        (lambda x: jax.pure_callback(np.sin, x, x), "callback"),
        (lambda x: jax.ffi.ffi_call("my_handler", x)(x), "no routine for my_handler"),
        (lambda x: jax.scipy.linalg.schur(x), "no routine for lapack_sgees_ffi"),
    ],
)
def test_what_cannot_run_is_refused_by_name(function, complaint):
    with pytest.raises(Exception, match=complaint):
        kiln.compile(function, np.eye(3, dtype=np.float32)).save("model.o", emit="object")
    assert not list(Path().iterdir())


def test_only_a_generated_header_is_replaced():
    function = kiln.compile(jnp.negative, np.float32(1))
    function.save("model.o", emit="object")
    function.save("model.o", emit="object")
    Path("model.h").write_text("int mine;")
    with pytest.raises(Exception, match=r"model\.h is not a header that Kiln wrote"):
        function.save("model.o", emit="object")
    assert Path("model.h").read_text() == "int mine;"


def test_a_saved_artifact_decomposes_without_jaxlib():
    kiln.compile(jnp.linalg.inv, np.eye(9, dtype=np.float32)).save("inverse.kiln")
    program = "import kiln, numpy as np, sys; sys.modules['jaxlib'] = None; "
    program += "print(kiln.load('inverse.kiln')(4 * np.eye(9, dtype='f')[::-1])[0, 8])"
    assert output_of(sys.executable, "-c", program) == "0.25\n"


def test_concurrent_callers_and_forked_children_get_the_same_bits():
    weights, x = (np.random.default_rng(0).normal(size=(n, 256)).astype(np.float32) for n in (256, 700))
    function = kiln.compile(lambda x: jnp.sort(jnp.tanh(x @ weights)), x)
    function.save("libbusy.so", emit="shared")
    library, expected = ctypes.CDLL("./libbusy.so"), function(x)

    def agrees(_):
        result = np.empty_like(x)
        return library.busy_run(x.ctypes, result.ctypes, None) == 0 and (result == expected).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(20)))
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        os._exit(not agrees(0))
    assert os.waitpid(child, 0)[1] == 0


def test_only_a_shared_library_needs_a_linker(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    function = kiln.compile(jnp.negative, np.float32(1), target="aarch64")
    with pytest.raises(Exception, match="needs a linker.*ld.lld"):
        function.save("libmodel.so", emit="shared")
    function.save("model.o", emit="object")
    assert "aarch64" in output_of(TOOLS / "llvm-objdump", "-f", "model.o")


def test_a_processor_without_the_features_gets_a_status():
    kiln.compile(jnp.negative, np.float32(1), target="x86-64-v3").save("libold.so", emit="shared")
    Path("libold.so").write_bytes(
        Path("libold.so").read_bytes().replace(b"sse3\0ssse3\0sse4.1\0", b"sse9\0ssse3\0sse4.1\0")
    )
    x = np.zeros(2, np.float32)
    assert ctypes.CDLL("./libold.so").old_run(x.ctypes, x[1:].ctypes, None) == 1
    assert "#define OLD_UNSUPPORTED_PROCESSOR 1" in Path("old.h").read_text()
