// For import_test.cc, in operations that every version of StableHLO has.
module @jit_f {
  func.func @main(%x: tensor<4x2xf32> {tf.aliasing_output = 1 : i32}, %rows: tensor<3x1xi32>,
                  %spare: tensor<4x2xf32> {jax.buffer_donor = true})
      -> (tensor<3x2xf32> {mhlo.memory_kind = "pinned_host"}, tensor<4x2xf32>) {
    %half = stablehlo.constant dense<0.5> : tensor<4x2xf32>
    %scaled = stablehlo.multiply %x, %half : tensor<4x2xf32>
        loc("mul:"("jit(f)/mul"(callsite("inner"("model.py":12:7) at "f"("train.py":40:3)))))
    %picked = "stablehlo.gather"(%scaled, %rows) {
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0],
                                            index_vector_dim = 1>,
      slice_sizes = array<i64: 1, 2>
    } : (tensor<4x2xf32>, tensor<3x1xi32>) -> tensor<3x2xf32>
    return %picked, %scaled : tensor<3x2xf32>, tensor<4x2xf32>
  }
}
