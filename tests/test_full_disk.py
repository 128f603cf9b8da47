"""Each kind of file that Kiln writes is whole, or as it was before."""

import contextlib
import resource
import subprocess
import sys

import kiln
import numpy as np
import pytest

PROGRAM = """main {
  x = f32[256,256] parameter(0)
  y = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}"""
OLD = b"kiln tuning table 1\n"


@contextlib.contextmanager
def small_disk():
    """No file can grow past 64 bytes, in this process or one that it starts. Python ignores SIGXFSZ."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def assert_is_as_before(path):
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == OLD


@pytest.mark.parametrize(
    "command",
    [
        "compile - -o out.kiln",
        "compile - --emit thunks -o out.txt",
        "compile - --emit object -o out.o",
        "run - -o out.npy",
        "tune - -o out.txt",
    ],
)
def test_the_command_line(command, tmp_path):
    path = tmp_path / command.split()[-1]
    path.write_bytes(OLD)
    with small_disk():
        done = subprocess.run(
            [sys.executable, "-B", "-m", "kiln", *command.split()],
            input=PROGRAM,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert_is_as_before(path)


def test_reports(tmp_path):
    profile = kiln.profile(lambda x: x + 1, np.zeros(4, np.float32), seconds=0.001)
    path = tmp_path / "report"
    path.write_bytes(OLD)
    for save in (profile.save_html, profile.save_trace):
        with pytest.raises(OSError, match="cannot write"), small_disk():
            save(path)
    assert_is_as_before(path)


def test_dumps(tmp_path):
    with contextlib.suppress(kiln.Error), small_disk():
        kiln.compile(lambda x: x + 1, np.zeros(4, np.float32), compiler_options={"xla_dump_to": tmp_path})
    assert all(path.stat().st_size < 64 for path in tmp_path.iterdir())


def test_standard_output_may_be_a_log_that_is_appended_to(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(OLD)
    with path.open("ab") as log:
        command = [sys.executable, "-m", "kiln", "compile", "-", "--emit", "thunks", "-o", "/dev/stdout"]
        subprocess.run(command, input=PROGRAM.encode(), stdout=log, check=True, timeout=120)
    assert path.read_bytes().startswith(OLD + b"b0: ")
