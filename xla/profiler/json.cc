#include "xla/profiler/json.h"

#include <utility>

#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

namespace kiln::profiler {
namespace {

using llvm::json::Array;
using llvm::json::Object;

std::string Text(const std::string& bytes) {
  return llvm::json::isUTF8(bytes) ? bytes : llvm::json::fixUTF8(bytes);
}

std::string Serialize(Object object) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::json::Value(std::move(object));
  return text;
}

Array RowsOf(const std::vector<Row>& rows) {
  Array array;
  for (const Row& row : rows) {
    if (row.seconds == 0) continue;
    array.push_back(Object{{"name", Text(row.name)},
                           {"operations", Text(row.operations)},
                           {"line", Text(row.line)},
                           {"calls", row.calls},
                           {"seconds", row.seconds},
                           {"flops", row.work.flops},
                           {"bytes", row.work.bytes},
                           {"share_of_limit", row.share_of_limit()}});
  }
  return array;
}

}  // namespace

std::string ToTrace(const Profile& profile) {
  Array events{Object{
      {"ph", "M"}, {"name", "process_name"}, {"pid", 1}, {"args", Object{{"name", Text(profile.name)}}}}};
  for (const Profile::Span& span : profile.timeline) {
    const Row& kernel = profile.kernels[span.kernel];
    events.push_back(Object{{"ph", "X"},
                            {"name", Text(kernel.operations.empty() ? kernel.name : kernel.operations)},
                            {"pid", 1},
                            {"tid", span.thread},
                            {"ts", 1e-3 * static_cast<double>(span.start)},
                            {"dur", 1e-3 * static_cast<double>(span.end - span.start)},
                            {"args", Object{{"kernel", Text(kernel.name)}, {"line", Text(kernel.line)}}}});
  }
  return Serialize(Object{{"traceEvents", std::move(events)}, {"displayTimeUnit", "ns"}});
}

std::string ToJson(const Profile& profile) {
  Array buffers;
  for (const BufferUse& buffer : profile.work.buffers) {
    buffers.push_back(Object{{"bytes", buffer.bytes}, {"description", Text(buffer.description)}});
  }
  return Serialize(Object{{"seconds", profile.seconds},
                          {"peak_bytes", profile.work.peak_bytes()},
                          {"kernels", RowsOf(profile.kernels)},
                          {"lines", RowsOf(profile.lines)},
                          {"buffers", std::move(buffers)}});
}

}  // namespace kiln::profiler
