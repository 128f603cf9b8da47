// kiln_product: cuts a product into blocks that fit the caches, and decides what to pack.
#pragma once

#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/matrix/product_kernels.h"

namespace kiln {

void Multiply(const ProductKernels& kernels, const ProductNest& nest, const void* lhs, const void* rhs,
              void* out);

// The Scratch that any product can take, in bytes.
int64_t MostProductScratch();

}  // namespace kiln
