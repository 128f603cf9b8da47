"""Families of programs that grow along one direction each.

A family maps a size to the source of a program. Most write HLO text, since tracing a program this large with
JAX takes longer than compiling it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

Source = Callable[[int], str | bytes]


@dataclass(frozen=True)
class Family:
    source: Source
    usual_size: int
    unit: str


FAMILIES: dict[str, Family] = {}


def _family(usual_size: int, unit: str) -> Callable[[Source], Source]:
    def register(source: Source) -> Source:
        FAMILIES[source.__name__] = Family(source, usual_size, unit)
        return source

    return register


class _Computation:
    """Each call appends an instruction, and returns its name."""

    def __init__(self, name: str = "main") -> None:
        self._lines = [name + " {"]
        self._parameter_count = 0

    def __call__(self, operation: str) -> str:
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {operation}")
        return name

    def parameter(self, shape: str) -> str:
        self._parameter_count += 1
        return self(f"{shape} parameter({self._parameter_count - 1})")

    def splat(self, shape: str, value: float) -> str:
        scalar = self(f"{shape.partition('[')[0]}[] constant({value})")
        return self(f"{shape} broadcast({scalar}), dimensions={{}}")

    def returning(self, results: Iterable[str]) -> str:
        self(f"tuple({', '.join(results)})")
        return "\n".join(self._lines) + "\n}\n"


_SUM = "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n"
_VECTOR = "f32[4096]"


def _total(emit: _Computation, vector: str) -> str:
    return emit(f"reduce({vector}, {emit('f32[] constant(0)')}), dimensions={{0}}, to_apply=sum")


def _loop(name: str, shapes: list[str], step: Callable[[_Computation, list[str]], list[str]]) -> str:
    """A loop's condition `name`_test and body `name`_step. The first two carries count and limit it."""
    test, body = _Computation(name + "_test"), _Computation(name + "_step")
    trip, limit, *_ = (test.parameter(shape) for shape in ["s32[]", "s32[]", *shapes])
    condition = test.returning([test(f"compare({trip}, {limit}), direction=LT")])
    trip, limit, *carries = (body.parameter(shape) for shape in ["s32[]", "s32[]", *shapes])
    return condition + body.returning(
        [body(f"add({trip}, {body('s32[] constant(1)')})"), limit, *step(body, carries)]
    )


def _run_loop(emit: _Computation, name: str, limit: str, carries: list[str]) -> list[str]:
    operands = ", ".join([emit("s32[] constant(0)"), limit, *carries])
    loop = emit(f"while({operands}), condition={name}_test, body={name}_step")
    return [emit(f"get-tuple-element({loop}), index={2 + i}") for i in range(len(carries))]


@_family(10_000, "operations")
def chain(size: int) -> str:
    """Elementwise operations, each on the result of the last."""
    emit = _Computation()
    x, y = emit.parameter(_VECTOR), emit.parameter(_VECTOR)
    for i in range(size):
        x = emit(f"{['add', 'multiply', 'maximum', 'subtract', 'minimum'][i * i % 11 % 5]}({x}, {y})")
    return emit.returning([x])


@_family(10_000, "operations")
def fan_out_and_in(size: int) -> str:
    """Many terms are made of one array, and only then summed."""
    emit = _Computation()
    x = emit.parameter(_VECTOR)
    total, *terms = (emit(f"maximum({x}, {emit.splat(_VECTOR, i)})") for i in range(size // 4))
    for term in terms:
        total = emit(f"add({total}, {term})")
    return emit.returning([total])


@_family(10_000, "operations")
def small_kernels(size: int) -> str:
    """Independent sums of slices, which are then stacked."""
    emit = _Computation()
    x = emit.parameter(f"f32[{size + 64}]")
    slices = [emit(f"slice({x}), slice={{[{i}:{i + 32 + i % 16}]}}") for i in range(size // 5)]
    sums = [emit(f"f32[1] reshape({_total(emit, emit(f'abs({part})'))})") for part in slices]
    return _SUM + emit.returning([emit(f"concatenate({', '.join(sums)}), dimensions={{0}}")])


@_family(10_000, "operations")
def rearrangements(size: int) -> str:
    """A chain of reshapes, transposes, slices and concatenations."""
    emit = _Computation()
    x = emit.parameter("f32[24,40]")
    for i in range(size // 5):
        x = emit(f"f32[24,40] reshape({emit(f'transpose({x}), dimensions={{1,0}}')})")
        halves = [
            emit(f"slice({x}), slice={{[{rows}], [0:40]}}") for rows in (f"{1 + i % 7}:24", f"0:{1 + i % 7}")
        ]
        x = emit(f"concatenate({', '.join(halves)}), dimensions={{0}}")
    return emit.returning([x])


@_family(10_000, "operations")
def updates(size: int) -> str:
    """An unrolled recurrence that reads one row of an array and writes the next."""
    emit = _Computation()
    rows = size // 4
    x, zero = emit.parameter(f"f32[{rows + 1},64]"), emit("s32[] constant(0)")
    for i in range(rows):
        row = emit(f"abs({emit(f'slice({x}), slice={{[{i // 2}:{i // 2 + 1}], [0:64]}}')})")
        x = emit(f"dynamic-update-slice({x}, {row}, {emit(f's32[] constant({i + 1})')}, {zero})")
    return emit.returning([x])


@_family(10_000, "operations")
def network(size: int) -> str:
    """Residual layers with a normalisation. The second half reads what the first kept, as a gradient does."""
    emit = _Computation()
    x, weights = emit.parameter("f32[64,128]"), emit.parameter("f32[128,128]")
    zero = emit("f32[] constant(0)")
    kept: list[str] = []
    layers = size // 14
    for layer in range(2 * layers):
        sums = emit(f"reduce({x}, {zero}), dimensions={{1}}, to_apply=sum")
        centred = emit(f"subtract({x}, {emit(f'f32[64,128] broadcast({sums}), dimensions={{0}}')})")
        y = emit(
            f"f32[64,128] dot({centred}, {weights}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        )
        y = emit(f"multiply({emit(f'abs({y})')}, {x if layer < layers else kept.pop()})")
        x = emit(f"add({x}, {y})")
        if layer < layers:
            kept.append(y)
    return _SUM + emit.returning([x])


@_family(10_000, "operations")
def loops(size: int) -> str:
    """Loops, one after the other."""
    emit = _Computation()
    limit, x = emit.parameter("s32[]"), emit.parameter(_VECTOR)
    for _ in range(size // 12):
        (x,) = _run_loop(emit, "double", limit, [x])
    return _loop("double", [_VECTOR], lambda body, xs: [body(f"add({xs[0]}, {xs[0]})")]) + emit.returning([x])


@_family(500, "carries")
def carries(size: int) -> str:
    """One loop, which updates half of its carries with something that it makes of the other half."""

    def step(body: _Computation, values: list[str]) -> list[str]:
        states, rates = values[: size // 2], values[size // 2 :]
        return [
            body(f"multiply({x}, {body(f'sqrt({rate})')})") for x, rate in zip(states, rates, strict=False)
        ] + rates

    emit = _Computation()
    limit = emit.parameter("s32[]")
    results = _run_loop(emit, "decay", limit, [emit.parameter(_VECTOR) for _ in range(size)])
    return _loop("decay", [_VECTOR] * size, step) + emit.returning(results[: size // 2])


@_family(500, "arguments")
def optimizer(size: int) -> str:
    """A step of momentum descent in place, on gradients that are clipped by their joint norm."""
    emit = _Computation()
    shapes = [f"f32[{1024 << i % 4}]" for i in range(size // 3)]
    state = [(emit.parameter(shape), emit.parameter(shape)) for shape in shapes]
    gradients = [emit.parameter(shape) for shape in shapes]
    squares = emit("f32[] constant(1)")
    for gradient in gradients:
        squares = emit(f"add({squares}, {_total(emit, emit(f'multiply({gradient}, {gradient})'))})")
    scale = emit(f"rsqrt({squares})")
    results = []
    for shape, (weights, momentum), gradient in zip(shapes, state, gradients, strict=True):
        clipped = emit(f"multiply({gradient}, {emit(f'{shape} broadcast({scale}), dimensions={{}}')})")
        momentum = emit(f"add({emit(f'multiply({momentum}, {emit.splat(shape, 0.9)})')}, {clipped})")
        results += [emit(f"subtract({weights}, {momentum})"), momentum]
    aliases = ", ".join(f"{{{i}}}: ({i}, {{}}, may-alias)" for i in range(len(results)))
    return f"HloModule optimizer, input_output_alias={{ {aliases} }}\n" + _SUM + emit.returning(results)


@_family(500, "arguments")
def flatten(size: int) -> str:
    """Arguments are joined into one vector, which is changed and taken apart again."""
    emit = _Computation()
    joined = emit(
        f"concatenate({', '.join(emit.parameter('f32[100]') for _ in range(size))}), dimensions={{0}}"
    )
    scale = emit(f"f32[{100 * size}] broadcast({_total(emit, joined)}), dimensions={{}}")
    scaled = emit(f"divide({joined}, {scale})")
    return _SUM + emit.returning(
        [emit(f"slice({scaled}), slice={{[{100 * i}:{100 * i + 100}]}}") for i in range(size)]
    )


@_family(10_000, "operations")
def calls(size: int) -> str:
    """Functions that each call the one before, a hundred deep."""
    text = ""
    for depth in range(100):
        emit = _Computation(f"f{depth}")
        x, y = emit.parameter(_VECTOR), emit.parameter(_VECTOR)
        x = emit(f"call({x}, {y}), to_apply=f{depth - 1}") if depth else x
        for i in range(size // 100):
            x = emit(f"{['add', 'maximum'][i % 2]}({x}, {y})")
        text += emit.returning([x])
    return text


@_family(10_000, "operations")
def sharded(size: int) -> str:
    """Rows and columns are summed in turn, in an array that is divided among four devices."""
    emit = _Computation()
    x, zero = emit.parameter("f32[128,128]"), emit("f32[] constant(0)")
    for i in range(size // 4):
        sums = emit(f"reduce({emit(f'abs({x})')}, {zero}), dimensions={{{i % 2}}}, to_apply=sum")
        x = emit(f"divide({x}, {emit(f'f32[128,128] broadcast({sums}), dimensions={{{1 - i % 2}}}')})")
    header = 'HloModule sharded, num_partitions=4, frontend_attributes={parameter_shardings="{[4@1][]}"}\n'
    return header + _SUM + emit.returning([x])


@_family(500, "operands")
def sharded_backwards(size: int) -> str:
    """Only the last of a chain of products is said to be divided. All the others are joined."""
    emit = _Computation()
    steps, weights = [emit.parameter("f32[8,64]")], emit.parameter("f32[64,64]")

    def step() -> str:
        return emit(
            f"f32[8,64] dot({steps[-1]}, {weights}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        )

    while len(steps) < size:
        steps.append(step())
    joined = emit(f"concatenate({', '.join(steps)}), dimensions={{0}}")
    header = (
        'HloModule backwards, num_partitions=4, frontend_attributes={result_shardings="{[4@1][]},{[?][?]}"}\n'
    )
    return header + emit.returning([step(), joined])


def _bytecode(function: Callable[..., object], *shapes: tuple[int, ...]) -> bytes:
    import jax

    arguments = [jax.ShapeDtypeStruct(shape, "float32") for shape in shapes]
    return jax.export.export(jax.jit(function), platforms=["cpu"])(*arguments).mlir_module_serialized


@_family(1000, "constants")
def small_constants(size: int) -> bytes:
    """StableHLO with tables that differ only in their last elements."""
    import jax.numpy as jnp
    import numpy as np

    def look_up(x: jnp.ndarray) -> jnp.ndarray:
        for i in range(size):
            x = jnp.maximum(x, np.append(np.arange(1023, dtype=np.float32), np.float32(i)))
        return x

    return _bytecode(look_up, (1024,))


@_family(104, "MiB")
def large_constants(size: int) -> bytes:
    """StableHLO with layers whose weights are constants of 4 MiB."""
    import jax.numpy as jnp
    import numpy as np

    def layers(x: jnp.ndarray) -> jnp.ndarray:
        weights = np.random.default_rng(0).random((1024, 1024), np.float32)
        for i in range(size // 4):
            x = jnp.abs(x @ (weights + np.float32(i)))
        return x

    return _bytecode(layers, (64, 1024))
