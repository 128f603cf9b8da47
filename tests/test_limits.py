"""Past a limit of docs/limits.md the `kiln` command refuses at once, and up to it the command works."""

import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pytest

SUM = "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n"
HUGE = 2**63 - 1


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # ASan reserves terabytes.
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))


@pytest.fixture
def kiln(tmp_path, monkeypatch):
    """Runs the command under a cap on memory and time, and returns what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(*words, program="", status=1, **variables):
        done = subprocess.run(
            [sys.executable, "-m", "kiln", *words],
            input=program,
            env=os.environ | variables,
            preexec_fn=cap,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stderr[-2000:]
        return done.stderr if status else done.stdout

    return run


def main(lines):
    return f"{SUM}main {{ f = f32[] constant(1)  x = f32[4] parameter(0)\n{lines} }}"


def nested(depth, use, uses=1):
    """Each computation uses the one before it, and the first negates."""
    text = "c0 { x0 = f32[] parameter(0)  x1 = negate(x0) }\n"
    for level in range(depth):
        lines = "  ".join(f"x{i + 1} = {use.format(x=f'x{i}', inner=f'c{level}')}" for i in range(uses))
        text += f"c{level + 1} {{ x0 = f32[] parameter(0)  i = s32[] convert(x0)  {lines} }}\n"
    return text


CALL = "call({x}), to_apply={inner}"
BRANCH = "conditional(i, {x}), branch_computations={{{inner}}}"


def typed_call(attributes):
    return main(
        'y = () custom-call(), custom_call_target="t", api_version=API_VERSION_TYPED_FFI, '
        f"backend_config={attributes}"
    )


def doubling_tuples(count):
    return main("t0 = tuple(f, f)" + "".join(f" t{i + 1} = opt-barrier(t{i}, t{i})" for i in range(count)))


REFUSED = {
    "rank": (
        main(f"y = f32[{'1,' * 256}4] reshape(x)"),
        "3:5: an array has 257 dimensions; the limit is 256",
    ),
    "iota": (main(f"y = f32[{2**46 + 1}] iota(), iota_dimension=0"), "is too large"),
    "splat": (main(f"y = f32[{2**32},{2**32}] broadcast(f), dimensions={{}}"), "is too large"),
    "strides of an empty array": (main(f"y = f32[0,{2**32},{2**32}] parameter(1)"), "is too large"),
    "size": (main(f"y = f32[{2**64}] parameter(1)"), "an integer that fits 64 bits"),
    "constant": (main(f"y = f32[{2**40}] constant({{1}})"), "too short to hold"),
    "inferred size": (
        main(f"a = s8[{2**47}] parameter(1)  y = concatenate(a, a, a), dimensions={{0}}"),
        "is too large",
    ),
    "padding": (main(f"y = pad(x, f), padding={HUGE}_{HUGE}"), "is not a valid shape"),
    "padding that cancels": (main(f"y = pad(x, f), padding={2**55}_-{2**55}"), "with its padding"),
    "dilation": (
        main(f"y = reduce-window(x, f), window={{size=2 rhs_dilate={2**50}}}, to_apply=sum"),
        "and dilation",
    ),
    "window": (
        main(f"y = reduce-window(x, f), window={{size={2**40} pad={2**40}_{2**40}}}, to_apply=sum"),
        "terms; the limit is",
    ),
    "product": (
        main(
            f"a = f32[{2**22},{2**22}] parameter(1)  "
            "y = dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
        ),
        "terms; the limit is",
    ),
    "all arrays": (
        main("  ".join(f"p{i} = s8[{2**48}] parameter({i + 1})" for i in range(4097))),
        "2:1: the program's arrays add up to",
    ),
    "all arrays and their copies": (
        main(
            "  ".join(f"p{i} = s8[{2**48}] parameter({i + 1})" for i in range(2100))
            + f"  all = tuple({', '.join(f'p{i}' for i in range(2100))})"
        ),
        "with its temporaries, the program's arrays add up to",
    ),
    "tuple depth": (main("y = " + "(" * 100_000), "tuples nest more than 100 deep"),
    "attribute depth": (typed_call("{a = " * 100_000 + "1" + "}" * 100_000), "nest more than 100 deep"),
    "attribute splat": (typed_call(f"{{a = dense<1> : tensor<{2**40}xi8>}}"), "one value cannot fill"),
    "region depth": (nested(1001, CALL), "1002:81: computations nest more than 1000 deep"),
    "doubling calls": (nested(60, CALL, uses=2), "with its calls inlined"),
    "doubling branches": (nested(60, BRANCH, uses=2), "with its calls inlined"),
    "devices": (
        f"HloModule m, replica_count={2**32}, num_partitions={2**32} " + main(""),
        "from 1 to 1048576 devices",
    ),
    "device list": (
        main(f"y = all-gather(x), replica_groups=[1,{2**40}]<=[{2**40}], dimensions={{0}}"),
        "do not fill",
    ),
    "StableHLO depth": ("func.func @main() attributes {a = " + "[" * 100_000, "brackets nest more than"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_program_past_a_limit_is_refused(kiln, case):
    program, message = REFUSED[case]
    assert message in kiln("run", "-", program=program)


def test_shorthand_cannot_multiply_without_end(kiln):
    assert "stands for too much" in kiln("run", "-", program=doubling_tuples(60))


def test_endless_and_enormous_files_are_refused(kiln, tmp_path):
    with open("sparse", "wb") as file:
        file.truncate(2**40 + 1)
    for path in ("/dev/zero", "sparse"):
        assert f"cannot read {path}" in kiln("run", path)
        assert f"cannot read {path}" in kiln("run", "-", path, program=main(""))
        assert f"cannot read {path}" in kiln("flags", XLA_FLAGS=path)
    os.remove("sparse")
    (tmp_path / "flags").write_text("flags")
    assert "flags:1:1: a flag starts with two dashes" in kiln("flags", XLA_FLAGS="flags")


def test_an_array_is_judged_by_its_header(kiln):
    with open("huge.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": True, "shape": (2**62, 4)}
        )
    assert "is too large" in kiln("run", "-", "huge.npy", program=main(""))

    # Its directory says that it holds a terabyte, and unpacking it would show that to be false.
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("a.npy", "w") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (2**38,)}
            )
        archive.getinfo("a.npy").file_size += 2**40
    assert f"of shape f32[4]: the array is f32[{2**38}]" in kiln("run", "-", "bomb.npz", program=main(""))


@pytest.mark.parametrize("use", [CALL, BRANCH])
def test_the_deepest_nesting_runs(kiln, use):
    np.save("x.npy", np.float32(3))
    assert kiln("run", "-", "x.npy", program=nested(1000, use), status=0) == "f32[] -3\n"


def test_the_highest_rank_runs(kiln):
    program = main(
        f"y = f32[{'1,' * 254}2,2] reshape(x)  z = reverse(y), dimensions={{0,254}}  w = f32[4] reshape(z)"
    )
    np.save("x.npy", np.float32([1, 2, 3, 4]))
    assert kiln("run", "-", "x.npy", program=program, status=0) == "f32[4] {3, 4, 1, 2}\n"


def test_a_long_chain_with_many_arguments_is_read_and_printed(kiln):
    count = 5000
    aliases = ", ".join(f"{{{i}}}: ({i}, {{}})" for i in range(count))
    lines = [f"v{i} = f32[] parameter({i})" for i in range(count)]
    lines += [f"v{i} = add(v{i - 1}, v{i % count})" for i in range(count, 100_000)]
    lines.append(f"all = tuple({', '.join(f'v{99_999 - i}' for i in range(count))})")
    program = f"HloModule m, input_output_alias={{{aliases}}} main {{ {' '.join(lines)} }}"
    printed = kiln("opt", "-", "--passes", "", program=program, status=0)
    assert printed.count(" add(") == 100_000 - count and aliases in printed
