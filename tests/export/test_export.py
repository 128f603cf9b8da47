"""kiln.compile and kiln.load, and the artifacts between them."""

import collections
import copy
import dataclasses
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import jax.numpy as jnp
import kiln
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "xla/api/testdata"
X = np.arange(6, dtype=np.float32).reshape(2, 3)

Pair = collections.namedtuple("Pair", "low high")


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weight: np.ndarray
    scale: float = dataclasses.field(metadata={"static": True}, default=2.0)


@jax.tree_util.register_pytree_node_class
class Opaque:
    def __init__(self, value):
        self.value = value

    def tree_flatten(self):
        return [self.value], None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(function):
    function.save("f.kiln")
    return kiln.load("f.kiln")


def command(*words):
    done = subprocess.run([sys.executable, "-m", "kiln", *words], capture_output=True, text=True)
    return done.stdout + done.stderr


def test_pytrees_and_names_survive():
    def f(params, x, unused, mask=None, *, shift):
        y = x * params["layers"][0].weight * params["layers"][0].scale + params["rest"][1, "b"].value + shift
        return {"range": Pair(y.min(), y.max()), "all": [y, None, Layer(y)]}

    params = {"layers": [Layer(X)], "rest": {(1, "b"): Opaque(np.float32(1))}}
    compiled = kiln.compile(f, params, X, X, None, shift=1.0)
    loaded = reloaded(compiled)
    assert [info.name for info in loaded.parameters[::2]] == ["params['layers'][0].weight", "x", "shift"]
    assert loaded.results[-1] == ("result['range'].high", "f32", ())
    plain = {"layers": ({"weight": X},), "rest": {(1, "b"): (1,)}}
    for result in (
        compiled(params, X, X, None, shift=3),
        loaded(params, X, X, None, shift=3),
        loaded(shift=3, mask=None, unused=X, x=X.tolist(), params=plain),
    ):
        assert (result["range"].low, result["range"].high, result["all"][1]) == (4, 54, None)
        assert_array_equal(result["all"][2].weight, 2 * X * X + 4)
    assert type(compiled(params, X, X, None, shift=3)["all"][2]) is Layer
    with pytest.raises(ValueError, match="Mismatch"):
        compiled({**params, "layers": [Layer(X, 3.0)]}, X, X, None, shift=3)


def test_takes_a_jit_with_its_static_arguments_and_leaves_donors_alone():
    jitted = jax.jit(lambda unused, n, x: x**n, static_argnums=1, donate_argnums=2)
    f, x = reloaded(kiln.compile(jitted, 0, 3, jax.ShapeDtypeStruct(X.shape, X.dtype))), X.copy()
    assert_array_equal(f(x=x, unused=1), X**3)
    assert_array_equal(x, X)


def test_arguments_are_converted_or_refused_by_name():
    f = reloaded(kiln.compile(lambda x, p: x + p["n"], X, {"n": np.uint8(0)}))
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(2, 3)
    for x in (np.asfortranarray(X), X.astype(">f4"), X.astype(float), X.astype(int), jnp.array(X), unaligned):
        assert_array_equal(f(x, {"n": 2}), X + 2)
    for args, kwargs, error, message in [
        ((X.T, {"n": 0}), {}, ValueError, r"x must be f32\[2,3\], and is float32 of shape \(3, 2\)"),
        ((X, {"n": 0.5}), {}, TypeError, r"p\['n'\] must be u8"),
        ((X, {"n": -1}), {}, OverflowError, "do not fit in u8"),
        ((X, {"m": 0}), {}, TypeError, r"p must be a dict with \['n'\], and is a dict with \['m'\]"),
        ((X,), {}, TypeError, r"the arguments are \(x, p\)"),
        ((X,), {"x": X}, TypeError, "1 by position and x by name"),
    ]:
        with pytest.raises(error, match=message):
            f(*args, **kwargs)


def test_keys_empty_arrays_and_narrow_types():
    def f(key, empty, narrow):
        return jax.random.uniform(key, (3,)), empty, [jnp.negative(x) for x in narrow]

    narrow = [np.array([1, -2], t) for t in (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4)]
    arguments = jax.random.key(1), np.zeros((0, 2), np.complex64), narrow
    for actual, expected in zip(
        *map(jax.tree.leaves, (kiln.compile(f, *arguments)(*arguments), f(*arguments)))
    ):
        assert_array_equal(actual, np.asarray(expected), strict=True)


def test_large_results_outlive_their_function():
    x = np.arange(1 << 16, dtype=np.float32)
    f = kiln.compile(lambda x, y: x + y, x, 0.0)
    views = [f(x, i)[5:] for i in range(3)]
    twin = copy.deepcopy(f)
    del f
    assert twin(x, 1)[0] == 1
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(twin)
    del twin
    assert [view[0] for view in views] == [5, 6, 7]


WITHOUT_JAX = """
    import sys
    sys.modules.update(jax=None, jaxlib=None, ml_dtypes=None)
    import kiln, numpy as np
    f = kiln.load("f.kiln")
    result = f(np.diag(np.arange(40.0)), narrow=[1.5, 257])
    print(result["values"][:2], result["narrow"], result["narrow"].dtype)
    print(any("f.kiln" in line for line in open("/proc/self/maps")))
"""


def test_loads_with_numpy_alone_and_maps_weights_that_are_stored_once():
    weights = np.random.default_rng(0).normal(size=1 << 18).astype(np.float32)

    def f(matrix, narrow):
        values = jnp.linalg.svd(matrix, compute_uv=False).round()
        return {"values": values, "narrow": narrow * 2, "scaled": weights * values[0]}

    targets = ["host", "x86-64-v3", "aarch64"]
    kiln.compile(f, np.eye(40, dtype=np.float32), jnp.zeros(2, jnp.bfloat16), target=targets).save("f.kiln")
    assert Path("f.kiln").stat().st_size < 1.1 * weights.nbytes
    printed = subprocess.check_output([sys.executable, "-c", textwrap.dedent(WITHOUT_JAX)], text=True)
    assert printed == "[39. 38.] [  3. 512.] float32\nTrue\n"


def test_each_target_gets_the_lowering_of_its_platform():
    def f(x):
        return jax.lax.platform_dependent(x, cpu=lambda x: x + 1, cuda=lambda x: x + 2, rocm=lambda x: x + 3)

    kiln.compile(f, X, target=["host", "emulator", "emulator64", "sm_90a"]).save("f.kiln")
    for target, added in {"host": 1, "emulator": 2, "emulator64": 3}.items():
        assert_array_equal(kiln.load("f.kiln", target=target)(X), X + added)


BESIDE_STOCK = """
    import ctypes, kiln, os
    target = ctypes.CDLL(os.environ["TARGETS"]).scale_by_position
    jax.ffi.register_ffi_target("scale_by_position", jax.ffi.pycapsule(target))
    f = lambda p: jnp.polyval(jax.ffi.ffi_call("scale_by_position", p)(p, factor=np.float32(1)), 10.0)
    print(kiln.compile(f, np.ones(3))(np.ones(3)), jax.devices())
"""


def test_compiles_where_jax_runs_on_stock_xla(run_python):
    done = run_python(BESIDE_STOCK, JAX_PLATFORMS=None, TARGETS=ROOT / "tests/libffi_targets.so")
    assert done.stdout == "12.0 [CpuDevice(id=0)]\n"


@pytest.mark.parametrize("target", ["host", "sm_90a"])
@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: jax.pure_callback(np.sin, x, x), "pure_callback"),
        (lambda x: jax.lax.map(lambda row: jax.debug.print("{}", row, ordered=True), x), "debug_"),
    ],
)
def test_callbacks_are_refused_by_name(function, name, target):
    with pytest.raises(kiln.Error, match=rf"{name}.* at .*test_export.py:\d+ is a Python callback"):
        kiln.compile(function, X, target=target)


def test_state_outside_the_call_and_several_devices_are_refused():
    state = jax.new_ref(X)
    with pytest.raises(TypeError, match="jax.Ref"):
        kiln.compile(lambda: state[...])
    mesh = jax.sharding.Mesh(jax.devices(), "i")
    with pytest.raises(kiln.Error, match="runs on 2 devices"):
        kiln.compile(jax.shard_map(jnp.sin, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i")), X)


def test_refines_a_polymorphic_export():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    exported = jax.export.export(jax.jit(lambda rows: rows.reshape(-1) / rows.shape[0]), platforms=["cpu"])(
        shape
    )
    assert_array_equal(kiln.compile(exported, X)(rows=X), X.ravel() / 2)


@pytest.mark.filterwarnings("ignore:compiled the artifact again")
@pytest.mark.parametrize("version", [1, 2])
def test_the_sample_of_each_version_opens_and_upgrades(version, recwarn):
    shutil.copyfile(SAMPLES / f"version_{version}.kiln", "f.kiln")
    bias = np.array([-3, 0, 0, 1], np.float32)
    expected = np.maximum(X @ np.arange(12).reshape(3, 4) / 8 + bias, 0)
    assert_allclose(kiln.load("f.kiln")(X, bias)[0], expected)
    assert ["`kiln upgrade FILE`" in str(warning.message) for warning in recwarn] == [True] * (version == 1)
    recwarn.clear()
    assert command("upgrade", "f.kiln", "--target", "x86-64-v4") == ""
    upgraded = kiln.load("f.kiln")
    assert_allclose(upgraded(X, bias)[0], expected)
    assert upgraded.targets[-1] == "x86-64-v4" and not recwarn


def test_jax_deserializes_version_1():
    def field(artifact):  # The last of a SavedExecutable. These sizes take two bytes.
        return bytes([0x12, len(artifact) & 0x7F | 0x80, len(artifact) >> 7]) + artifact

    bias = np.zeros(4, np.float32)
    compiled = jax.jit(lambda x, b: (jnp.zeros((2, 4)) + b, x[0, 0])).lower(X, bias).compile()
    serialized, client = compiled.runtime_executable().serialize(), jax.devices()[0].client
    wrapping, _ = serialized.split(field(serialized[serialized.index(b"KILNEXE") :]))
    old = client.deserialize_executable(
        wrapping + field((SAMPLES / "version_1.kiln").read_bytes()), jax.devices()[:1]
    )
    assert (
        old.execute_sharded([jnp.array(X), jnp.array(bias)]).disassemble_into_single_device_arrays()[1][0]
        == 15
    )


def test_the_command_makes_artifacts_of_hlo_and_refuses_mistakes():
    Path("a.hlo").write_text("main { x = f32[2,3] parameter(0)  y = negate(x) }")
    assert command("compile", "--target", "emulator", "a.hlo", "--target=host", "-o", "f.kiln") == ""
    assert kiln.load("f.kiln").targets == ("emulator", "host")
    assert_array_equal(kiln.load("f.kiln")(X), -X)
    before = Path("f.kiln").read_bytes()
    for words, message in [
        (["--target", "host,z80", "-o", "f.kiln"], "no target named 'z80'"),
        (["--target", "host,aarch64"], "only an artifact"),
        (["-o", "./a.hlo"], "would overwrite the program"),
        (["--emit", "shared"], "needs -o FILE"),
        (["--dimension", "n=1"], "a.hlo is not one"),
    ]:
        assert message in command("compile", "a.hlo", *words)
    assert Path("f.kiln").read_bytes() == before


def test_flags_are_embedded_but_not_those_that_name_files():
    options = {"xla_cpu_ftz": False, "xla_dump_to": "dump"}
    kiln.compile(jnp.square, X, target="aarch64", compiler_options=options).save("f.kiln")
    shutil.rmtree("dump")
    assert command("describe", "f.kiln").endswith("target aarch64 --xla_cpu_ftz=false\n")
    with pytest.warns(RuntimeWarning, match="compiled the artifact again for host"):
        assert kiln.load("f.kiln")(X * 2.0**-70)[0, 1] == 2.0**-140
    assert not Path("dump").exists()


def test_bad_files_are_errors_that_name_them():
    good = (SAMPLES / "version_2.kiln").read_bytes()
    for contents, message in [
        (b"", "not a Kiln artifact"),
        (good[:1000], "damaged: it has 1000 bytes"),
        (good[:-1] + bytes([good[-1] ^ 1]), "damaged: its checksum is wrong"),
    ]:
        Path("bad.kiln").write_bytes(contents)
        with pytest.raises(kiln.Error, match=f"bad.kiln: .*{message}"):
            kiln.load("bad.kiln")
    assert "checksum" in command("upgrade", "bad.kiln") and Path("bad.kiln").read_bytes() == contents
    with pytest.raises(FileNotFoundError):
        kiln.load("missing.kiln")
