// oneDNN's C API. The library is large, so it is loaded only when a program first needs it.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "oneapi/dnnl/dnnl.h"
#include "oneapi/dnnl/dnnl_threadpool.h"

namespace kiln::onednn {

// Each is named without its prefix "dnnl_".
#define KILN_ONEDNN_FUNCTIONS(X)               \
  X(convolution_forward_primitive_desc_create) \
  X(engine_create)                             \
  X(get_effective_cpu_isa)                     \
  X(matmul_primitive_desc_create)              \
  X(memory_create)                             \
  X(memory_desc_create_with_strides)           \
  X(memory_desc_create_with_tag)               \
  X(memory_desc_destroy)                       \
  X(memory_desc_get_size)                      \
  X(memory_destroy)                            \
  X(primitive_attr_create)                     \
  X(primitive_attr_set_deterministic)          \
  X(primitive_attr_set_fpmath_mode)            \
  X(primitive_attr_set_scratchpad_mode)        \
  X(primitive_create)                          \
  X(primitive_desc_destroy)                    \
  X(primitive_desc_query)                      \
  X(primitive_desc_query_md)                   \
  X(primitive_destroy)                         \
  X(primitive_execute)                         \
  X(reorder_primitive_desc_create)             \
  X(stream_destroy)                            \
  X(threadpool_interop_set_max_concurrency)    \
  X(threadpool_interop_stream_create)

struct Library {
  static const absl::StatusOr<Library>& Get();

#define KILN_DECLARE(name) decltype(&dnnl_##name) name;
  KILN_ONEDNN_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE

  dnnl_engine_t engine;
  // Repeatable results, no loss of precision, and working memory from the caller, so that runs may overlap.
  dnnl_primitive_attr_t attributes;
};

// `action` completes "oneDNN cannot ...".
absl::Status ToStatus(dnnl_status_t status, std::string_view action);

}  // namespace kiln::onednn
