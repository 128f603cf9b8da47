#include "xla/pjrt/stream_extension.h"

#include <cstddef>

#include "xla/base/status.h"
#include "xla/pjrt/buffer.h"
#include "xla/pjrt/entry_points.h"

namespace kiln::pjrt {
namespace {

// Unlike PJRT's other structures, these begin with a size alone.
struct ProducerArguments {
  size_t size;
  const Device* device;
  void* stream;
};

struct ConsumerArguments {
  size_t size;
  void* stream;
  const Buffer* buffer;
};

// The stream that another library holds back until an array that it hands over is ready.
Error* StreamForProducers(ProducerArguments* arguments) {
  const client::Device* device = arguments->device->device.get();
  if (device == nullptr || !device->is_gpu()) return ToError(Unimplemented("this device has no stream here"));
  arguments->stream = device->streams().compute->native_handle();
  return nullptr;
}

// Waiting on the host serves a consumer on any stream, and tells it of a failed run.
Error* WaitForConsumer(ConsumerArguments* arguments) {
  return ToError(arguments->buffer->array->ready().Wait());
}

struct Extension {
  size_t size = sizeof(Extension);
  int type = 3;
  const void* next;
  decltype(&StreamForProducers) stream_for_producers = StreamForProducers;
  decltype(&WaitForConsumer) wait_for_consumer = WaitForConsumer;
};

}  // namespace

const void* StreamExtension(const void* next) {
  static const Extension extension{.next = next};
  return &extension;
}

}  // namespace kiln::pjrt
