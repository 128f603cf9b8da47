// Custom-call targets for test_custom_calls.py and the GPU tests.

#include <bit>
#include <cstdint>
#include <memory>

#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;

ffi::Error ScaleByPosition(ffi::Buffer<ffi::F32> in, ffi::ResultBuffer<ffi::F32> out, float factor) {
  if (factor < 0) return ffi::Error::InvalidArgument("the factor is negative");
  for (size_t i = 0; i < in.element_count(); ++i) {
    out->typed_data()[i] = in.typed_data()[i] * factor * static_cast<float>(i);
  }
  return ffi::Error::Success();
}

// Copies its operand with a function that takes a stream, such as cuMemcpyDtoDAsync.
ffi::Error CopyOnStream(void* stream, ffi::AnyBuffer in, ffi::Result<ffi::AnyBuffer> out, uint64_t function) {
  const auto copy = std::bit_cast<int (*)(void* to, const void* from, size_t size, void* stream)>(function);
  const int failure = copy(out->untyped_data(), in.untyped_data(), in.size_bytes(), stream);
  return failure == 0 ? ffi::Error::Success() : ffi::Error::Internal("the copy failed");
}

struct Counter {
  static inline ffi::TypeId id = {};
  int32_t next = 0;
};

ffi::ErrorOr<std::unique_ptr<Counter>> MakeCounter() { return std::make_unique<Counter>(); }

ffi::Error Count(Counter* counter, ffi::ResultBufferR0<ffi::S32> out) {
  *out->typed_data() = counter->next++;
  return ffi::Error::Success();
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    scale_by_position, ScaleByPosition,
    ffi::Ffi::Bind().Arg<ffi::Buffer<ffi::F32>>().Ret<ffi::Buffer<ffi::F32>>().Attr<float>("factor"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(copy_on_stream, CopyOnStream,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::PlatformStream<void*>>()
                                  .Arg<ffi::AnyBuffer>()
                                  .Ret<ffi::AnyBuffer>()
                                  .Attr<uint64_t>("function"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(make_counter, MakeCounter, ffi::Ffi::BindInstantiate());
XLA_FFI_DEFINE_HANDLER_SYMBOL(count, Count,
                              ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Ret<ffi::BufferR0<ffi::S32>>());

extern "C" void* counter_type_id() { return &Counter::id; }
extern "C" void* counter_type_info() {
  static ffi::TypeInfo info = ffi::MakeTypeInfo<Counter>();
  return &info;
}
