#include "xla/pjrt/profiler.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "xla/base/out_of_memory.h"
#include "xla/pjrt/abi.h"
#include "xla/pjrt/xspace.pb.h"
#include "xla/runtime/trace.h"

namespace kiln::pjrt {
namespace {

constexpr int kProfilerExtension = 1;

// A line for each thread. Viewers show only the planes whose names they expect.
std::string ToXSpace(std::vector<TraceSpan> spans) {
  if (spans.empty()) return "";
  std::ranges::sort(spans, {}, [](const TraceSpan& span) { return std::pair(span.thread, span.start); });
  proto::XSpace space;
  proto::XSpace::Plane& plane = *space.add_planes();
  plane.set_name("/device:CUSTOM:0");
  absl::flat_hash_map<const std::string*, int64_t> labels;
  proto::XSpace::Line* line = nullptr;
  for (const TraceSpan& span : spans) {
    if (line == nullptr || line->id() != span.thread) {
      line = plane.add_lines();
      line->set_id(span.thread);
      line->set_name(absl::StrCat("Kiln thread ", span.thread));
      line->set_start_nanoseconds(span.start);
    }
    const auto [label, is_new] = labels.emplace(span.name.get(), labels.size() + 1);
    if (is_new) {
      proto::XSpace::LabelEntry& entry = *plane.add_labels();
      entry.set_id(label->second);
      entry.mutable_label()->set_id(label->second);
      entry.mutable_label()->set_name(*span.name);
    }
    proto::XSpace::Event& event = *line->add_events();
    event.set_label(label->second);
    event.set_offset_picoseconds(1000 * (span.start - line->start_nanoseconds()));
    event.set_duration_picoseconds(1000 * (span.end - span.start));
  }
  return space.SerializeAsString();
}

struct Session {
  std::string xspace;
};

// Unlike PJRT's own, these structures have no list of extensions.
struct Creation {
  size_t size;
  Text options;
  Session* session;
};
struct Request {
  size_t size;
  Session* session;
  Text data;  // Only when collecting. The client reads the session's own bytes.
};

// Each function returns an error, which is always null. jaxlib insists on exactly this size.
struct Functions {
  size_t size = sizeof(Functions);
  void* reserved = nullptr;
  std::array<void*, 3> error_functions = {};
  void* (*create)(Creation*) = [](Creation* creation) -> void* {
    creation->session = new Session;
    return nullptr;
  };
  void* (*destroy)(Request*) = [](Request* request) -> void* {
    delete request->session;
    return nullptr;
  };
  void* (*start)(Request*) = [](Request*) -> void* {
    StartTrace();
    return nullptr;
  };
  void* (*stop)(Request*) = [](Request* request) -> void* {
    const auto collect = []() -> absl::StatusOr<std::string> { return ToXSpace(StopTrace()); };
    request->session->xspace = CatchingOutOfMemory(collect).value_or("");
    return nullptr;
  };
  void* (*collect)(Request*) = [](Request* request) -> void* {
    request->data = request->session->xspace;
    return nullptr;
  };
};

struct Extension {
  size_t size = sizeof(Extension);
  int type = kProfilerExtension;
  const void* next;
  const Functions* functions;
  int64_t context = 0;
};

}  // namespace

const void* ProfilerExtension(const void* next) {
  static constexpr Functions kFunctions;
  static const Extension extension{.next = next, .functions = &kFunctions};
  return &extension;
}

}  // namespace kiln::pjrt
