// What the references share. They compute with doubles, which hold every operand exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "xla/base/element_type.h"

namespace kiln::libraries::reference {

// cuBLAS's statuses. Callers tell only success from failure, so the other references use them too.
enum Code : int { kSuccess = 0, kInvalidValue = 7, kExecutionFailed = 13, kNotSupported = 15 };

struct Handle {
  void* stream = nullptr;
};
int SetStream(void* handle, void* stream);

// Runs `work` in the order of `stream`, which is one of the emulator's.
Code Enqueue(void* stream, std::function<void()> work);

bool IsAligned(const void* pointer, size_t alignment);
void Spoil(void* data, size_t size);  // With bytes that are NaN in most types.

// A complex element is two numbers. Narrowing rounds, wraps an integer, and saturates an fp8.
std::vector<double> Widen(ElementType type, const void* data, int64_t count);
void Narrow(const double* numbers, int64_t count, ElementType type, void* data);

struct MatrixView {
  const double* data;
  int64_t row_stride, column_stride;
  MatrixView Transposed() const { return {data, column_stride, row_stride}; }
};

// The product of an m by k and a k by n matrix, row-major.
std::vector<double> Multiply(int64_t m, int64_t n, int64_t k, MatrixView lhs, MatrixView rhs);

template <typename Object>
int Create(void** object) {
  *object = new Object();
  return kSuccess;
}

template <typename Object>
int Destroy(void* object) {
  delete static_cast<Object*>(object);
  return kSuccess;
}

}  // namespace kiln::libraries::reference
