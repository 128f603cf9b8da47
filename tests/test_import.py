"""StableHLO as JAX writes it, and as other producers may."""

import inspect
from contextlib import nullcontext

import jax
import jax.extend
import jax.numpy as jnp
import kiln
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax._src import compiler
from jax._src.interpreters import mlir
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib import xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from kiln import _c_api
from kiln._function import Function, compile_sources
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
TYPES = """int2 int4 uint4 int8 uint16 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz
    float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu bfloat16 float16 complex64"""


def run(text, *arguments):
    backend = jax.extend.backend.get_backend()
    devices = xla_client.DeviceList((backend.local_devices()[0],))
    with mlir.make_ir_context(), ir.Location.unknown():
        options = compiler.get_compile_options(num_replicas=1, num_partitions=1)
        executable = backend.compile_and_load(ir.Module.parse(text), devices, options)
    return [np.asarray(result) for result in executable.execute([jnp.asarray(a) for a in arguments])]


@pytest.mark.parametrize("size", [1, 2, 8, 9, 17])
def test_boolean_constants(size):
    for values in (np.arange(size) % 3 == 0, np.ones(size, bool), np.zeros(size, bool)):
        assert_array_equal(jax.jit(lambda: jnp.asarray(values))(), values)


@pytest.mark.parametrize("dtype", TYPES.split())
def test_constants_of_each_type(dtype):
    dtype = getattr(ml_dtypes, dtype, dtype)
    for values in (np.array([-2, 1, -1]).astype(dtype), np.full(3, -1).astype(dtype)):
        assert_array_equal(
            np.asarray(jax.jit(lambda: jnp.asarray(values))()).astype(complex), values.astype(complex)
        )


def test_regions_capture_values_from_any_depth():
    (result,) = run(
        """
        func.func @main(%x: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
          %one = stablehlo.constant dense<1> : tensor<i32>
          %double = stablehlo.add %x, %x : tensor<i32>
          %sum = stablehlo.while(%i = %one) : tensor<i32> cond {
            %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %go : tensor<i1>
          } do {
            %small = stablehlo.compare LT, %i, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
            %step = "stablehlo.if"(%small) ({ stablehlo.return %one : tensor<i32> },
                                            { stablehlo.return %double : tensor<i32> })
                : (tensor<i1>) -> tensor<i32>
            %next = stablehlo.add %i, %step : tensor<i32>
            stablehlo.return %next : tensor<i32>
          }
          return %sum : tensor<i32>
        }""",
        5,
        20,
    )
    assert result == 25


def test_nested_tuples():
    (result,) = run(
        """
        !pair = tuple<tensor<i32>, tensor<i32>>
        func.func @main(%a: tensor<i32>, %b: tensor<i32>) -> tensor<i32> {
          %ab = stablehlo.tuple %a, %b : !pair
          %ba = stablehlo.tuple %b, %a : !pair
          %both = stablehlo.tuple %ab, %ba : tuple<!pair, !pair>
          %second = stablehlo.get_tuple_element %both[1] : (tuple<!pair, !pair>) -> !pair
          %result = stablehlo.get_tuple_element %second[0] : (!pair) -> tensor<i32>
          return %result : tensor<i32>
        }""",
        3,
        4,
    )
    assert result == 4


def test_scalar_operands_of_select_and_clamp():
    assert_array_equal(jax.jit(lambda x: lax.clamp(1.0, x, 4.0))(X), X.clip(1, 4))
    assert_array_equal(jax.jit(lambda p, x: lax.select(p, x, -x))(False, X), -X)


def test_a_combiner_may_be_wider_than_its_input():
    (result,) = run(
        """
        func.func @main(%x: tensor<3xi8>) -> tensor<i32> {
          %zero = stablehlo.constant dense<0> : tensor<i8>
          %sum = stablehlo.reduce(%x init: %zero) across dimensions = [0]
              : (tensor<3xi8>, tensor<i8>) -> tensor<i32> reducer(%a: tensor<i32>, %b: tensor<i32>) {
            %c = stablehlo.add %a, %b : tensor<i32>
            stablehlo.return %c : tensor<i32>
          }
          return %sum : tensor<i32>
        }""",
        np.full(3, 100, np.int8),
    )
    assert result == 300


def test_dynamic_operations_of_known_shape():
    padded, window = run(
        """
        func.func @main(%x: tensor<4xi32>, %start: tensor<1xi32>, %limit: tensor<1xi32>)
            -> (tensor<9xi32>, tensor<2xi32>) {
          %fill = stablehlo.constant dense<-1> : tensor<i32>
          %one = stablehlo.constant dense<1> : tensor<1xi32>
          %padded = stablehlo.dynamic_pad %x, %fill, %one, %one, %one
              : (tensor<4xi32>, tensor<i32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<9xi32>
          %window = stablehlo.real_dynamic_slice %x, %start, %limit, %one
              : (tensor<4xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
          return %padded, %window : tensor<9xi32>, tensor<2xi32>
        }""",
        [5, 6, 7, 8],
        [1],
        [3],
    )
    assert_array_equal(padded, [-1, 5, -1, 6, -1, 7, -1, 8, -1])
    assert_array_equal(window, [6, 7])


def test_a_polymorphic_export():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("rows, 3"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: jnp.cumsum(x.ravel()) + jnp.arange(x.size)))(shape)
    assert_array_equal(exported.call(X), X.cumsum() + np.arange(6))


def test_a_dot_algorithm_rounds_its_operands():
    x = np.full((1, 1), 1 + 2**-10, np.float32)
    assert lax.dot(x, x, precision="BF16_BF16_F32") == 1
    assert lax.dot(x, x, precision="BF16_BF16_F32_X6") == x * x


def test_composites_and_approximate_top_k():
    x = np.float32([[3, 9, 1], [7, 2, 8], [5, 4, 6]])
    assert_array_equal(lax.top_k(x, 2)[1], [[1, 0], [2, 0], [2, 0]])
    assert_array_equal(lax.approx_max_k(x, 2, reduction_dimension=0)[0], [[7, 9, 8], [5, 4, 6]])
    assert_array_equal(lax.approx_min_k(x, 1)[1], [[2], [1], [1]])
    assert_allclose(lax.erf(0.5), 0.5204999, rtol=1e-6)
    assert_allclose(jnp.sinh(x), np.sinh(x), rtol=1e-6)


def test_collectives_and_shardings_on_one_device():
    mesh, spec = Mesh(jax.devices()[:1], "i"), PartitionSpec("i")

    @jax.jit
    @jax.shard_map(mesh=mesh, in_specs=spec, out_specs=spec)
    def collect(x):
        gathered = lax.all_gather(lax.psum(x, "i"), "i", tiled=True) + lax.axis_index("i")
        return gathered, lax.ppermute(x, "i", [(0, 0)]), lax.ppermute(x, "i", [])

    assert_array_equal(collect(X), [X, X, 0 * X])
    assert_array_equal(jax.jit(lambda x: lax.with_sharding_constraint(x, NamedSharding(mesh, spec)))(X), X)


def test_stateful_random_numbers_differ_between_calls():
    draw = jax.jit(lambda: (lax.rng_uniform(2.0, 3.0, (1000,)), lax.rng_uniform(-2, 2, (1000,))))
    reals, integers = draw()
    assert 2 <= reals.min() < 2.1 and 2.9 < reals.max() < 3
    assert set(integers.tolist()) == {-2, -1, 0, 1}
    assert (draw()[0] != reals).any()


def test_an_unsupported_operation_is_named_with_its_source_line():
    primitive = jax.extend.core.Primitive("normalize")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(
        primitive, lambda _, x: [stablehlo.batch_norm_inference(x, x, x, x, x, epsilon=0.5, feature_index=0)]
    )
    function, line = lambda x: primitive.bind(x), inspect.currentframe().f_lineno
    message = rf"stablehlo\.batch_norm_inference .*normalize at .*test_import\.py:{line}\b"
    with pytest.raises(jax.errors.JaxRuntimeError, match="UNIMPLEMENTED.*" + message):
        jax.jit(function)(X[0])


def test_a_recursive_function_is_an_error():
    text = """
        func.func @main(%x: tensor<i32>) -> tensor<i32> {
          %y = call @main(%x) : (tensor<i32>) -> tensor<i32>
          return %y : tensor<i32>
        }"""
    with pytest.raises(jax.errors.JaxRuntimeError, match="recursive"):
        run(text, 1)


def parse(text, version="1.15.0"):
    bytecode = stablehlo.serialize_portable_artifact_str(text, version)
    return _c_api.parse_module(bytecode, len(bytecode), None)


@pytest.mark.parametrize("depth", [1000, 1001])
@pytest.mark.parametrize("deepest_first", [True, False])
def test_calls_nest_up_to_the_limit(depth, deepest_first):
    def function(name, callees):
        calls = "".join(f"call @f{callee}() : () -> ()\n" for callee in callees)
        return f"func.func @{name}() {{ {calls} return }}\n"

    text = function("main", [depth - 1] if deepest_first else range(depth))
    text += "".join(function(f"f{i}", [i - 1] if i else []) for i in range(depth))
    with pytest.raises(kiln.Error, match="nest more than 1000 deep") if depth > 1000 else nullcontext():
        assert parse(text)


def test_a_few_bytes_cannot_stand_for_all_of_memory():
    call = "stablehlo.custom_call @f() {mhlo.backend_config = {a = dense<1> : tensor<%dxi64>}} : () -> ()\n"
    assert parse("func.func @main() {" + call % 1000 + "return }")
    with pytest.raises(kiln.Error, match="stands for too much"):
        parse("func.func @main() {" + call % 2**40 + "return }")
    tuples = "".join(f"!t{i + 1} = tuple<!t{i}, !t{i}>\n" for i in range(23))
    with pytest.raises(kiln.Error, match="stands for too much"):
        parse("!t0 = tensor<f32>\n" + tuples + "func.func @main(%x: !t23) { return }")


def test_each_element_of_a_wide_tuple_costs_the_same():
    wide = "tuple<" + ", ".join(["tensor<f32>"] * 3000) + ">"
    body = "".join(f"%{i} = stablehlo.get_tuple_element %x[{i}] : (!t) -> tensor<f32>\n" for i in range(3000))
    assert parse(f"!t = {wide}\nfunc.func @main(%x: !t) {{ {body} return }}")


@pytest.mark.parametrize("version", ["0.14.0", "0.19.0", "1.15.0"])
def test_dynamic_operations_of_earlier_versions(version):
    text = """
        func.func @main(%x: tensor<1x1x4xf32>, %i: tensor<1xi32>) -> (tensor<1x1x3xf32>, tensor<1x1x2xf32>) {
          %padding = stablehlo.constant dense<1> : tensor<1x2xi64>
          %sums = "stablehlo.dynamic_conv"(%x, %x, %padding) {
            dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>,
            feature_group_count = 1 : i64, batch_group_count = 1 : i64
          } : (tensor<1x1x4xf32>, tensor<1x1x4xf32>, tensor<1x2xi64>) -> tensor<1x1x3xf32>
          %sizes = stablehlo.constant dense<[1, 1, 2]> : tensor<3xi64>
          %part = "stablehlo.dynamic_gather"(%x, %i, %sizes) {
            dimension_numbers = #stablehlo.gather<offset_dims = [0, 1, 2], start_index_map = [2]>
          } : (tensor<1x1x4xf32>, tensor<1xi32>, tensor<3xi64>) -> tensor<1x1x2xf32>
          return %sums, %part : tensor<1x1x3xf32>, tensor<1x1x2xf32>
        }"""
    bytecode = stablehlo.serialize_portable_artifact_str(text, version)
    sums, part = Function(compile_sources(lambda _: bytecode, ["host"]))([[[1, 2, 3, 4]]], [1])
    assert_array_equal(sums, [[[20, 30, 20]]])
    assert_array_equal(part, [[[2, 3]]])


def test_a_size_that_does_not_fit_its_result_is_an_error():
    with pytest.raises(kiln.Error, match="4294967296 does not fit s32"):
        parse("""
            func.func @main(%x: tensor<4294967296xi8>) -> tensor<i32> {
              %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<4294967296xi8>) -> tensor<i32>
              return %size : tensor<i32>
            }""")


def test_a_scheduling_hint_changes_no_value():
    def hinted(x):
        doubled, squared = 2 * x, x * x
        jax.ffi.ffi_call("control_dep", (), has_side_effect=True)(squared, doubled)
        return doubled + squared

    assert jax.jit(hinted)(3.0) == 15
