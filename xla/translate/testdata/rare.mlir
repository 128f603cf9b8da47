// For the fuzzer to start from: what JAX seldom writes, and numbers that take many bytes.
!pair = tuple<tensor<4xf32>, tuple<!stablehlo.token>>
module attributes {mhlo.num_replicas = 2 : i32, mhlo.num_partitions = 2 : i32} {
  func.func @main(%x: tensor<4xf32> {mhlo.layout_mode = "{0}"}, %huge: tensor<1099511627776x2xi8>,
                  %i: tensor<1xi64>, %p: tensor<i1>) -> tensor<4xf32> {
    %one = stablehlo.constant dense<1> : tensor<1xi64>
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %true = stablehlo.constant dense<true> : tensor<i1>
    %token = stablehlo.create_token : !stablehlo.token
    %inner = stablehlo.tuple %token : tuple<!stablehlo.token>
    %pair = stablehlo.tuple %x, %inner : !pair
    %y = stablehlo.get_tuple_element %pair[0] : (!pair) -> tensor<4xf32>
    %size = stablehlo.get_dimension_size %huge, dim = 1 : (tensor<1099511627776x2xi8>) -> tensor<i32>
    %gram = stablehlo.dot_general %huge, %huge, contracting_dims = [0] x [0]
        : (tensor<1099511627776x2xi8>, tensor<1099511627776x2xi8>) -> tensor<2x2xi32>
    %rows = stablehlo.broadcast %y, sizes = [34359738368] : (tensor<4xf32>) -> tensor<34359738368x4xf32>
    %norm = stablehlo.dot %x, %y : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
    %padded = stablehlo.dynamic_pad %x, %zero, %one, %one, %one
        : (tensor<4xf32>, tensor<f32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<9xf32>
    %window = stablehlo.real_dynamic_slice %padded, %i, %i, %one
        : (tensor<9xf32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<4xf32>
    stablehlo.custom_call @shape_assertion(%true) {error_message = "no", has_side_effect = true} : (tensor<i1>) -> ()
    %buffer = stablehlo.custom_call @AllocateBuffer() : () -> tensor<4xf32>
    %replica = stablehlo.replica_id : tensor<ui32>
    %both:2 = "stablehlo.all_reduce"(%window, %buffer) ({
      ^body(%a: tensor<f32>, %b: tensor<f32>):
        %sum = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %sum : tensor<f32>
    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
        : (tensor<4xf32>, tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
    %first = "stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>}
        : (tensor<4xf32>) -> tensor<4xf32>
    %total = "stablehlo.cross-replica-sum"(%first) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
        : (tensor<4xf32>) -> tensor<4xf32>
    %ragged = stablehlo.custom_call @ragged_all_to_all(%x, %y, %i, %i, %i, %i) {
      mhlo.backend_config = {replica_groups = dense<[[0], [1]]> : tensor<2x1xi64>}
    } : (tensor<4xf32>, tensor<4xf32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<4xf32>
    %chosen = "stablehlo.if"(%p) ({ stablehlo.return %both#0 : tensor<4xf32> },
                                  { stablehlo.return %total : tensor<4xf32> }) : (tensor<i1>) -> tensor<4xf32>
    return %chosen : tensor<4xf32>
  }
}
