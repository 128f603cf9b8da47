#include "xla/runtime/program_text.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xla/base/out_of_memory.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

constexpr size_t kMostListed = 8;

std::string ShapeText(const google::protobuf::RepeatedPtrField<proto::Shape>& shapes, int position) {
  if (position < 0 || position >= shapes.size()) return "";
  const absl::StatusOr<Shape> shape = FromProto(shapes[position]);
  return shape.ok() ? shape->ToString() : "";
}

// Gives each buffer the origin of the first thunk that writes it and has one.
void FindOrigins(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                 std::vector<std::string_view>& origins) {
  for (const proto::Thunk& thunk : thunks) {
    FindOrigins(thunk.loop().condition(), origins);
    FindOrigins(thunk.loop().body(), origins);
    for (const proto::ThunkList& branch : thunk.conditional().branches())
      FindOrigins(branch.thunks(), origins);
    for (const proto::ThunkList& lane : thunk.concurrent().lanes()) FindOrigins(lane.thunks(), origins);
    for (const size_t output : thunk.outputs()) {
      if (output < origins.size() && origins[output].empty()) origins[output] = thunk.origin();
    }
  }
}

}  // namespace

std::string ThunkText(const proto::Thunk& thunk, const proto::Program& program) {
  return absl::StrCat(KindText(thunk), ": ", thunk.origin().empty() ? program.name() : thunk.origin());
}

std::string BufferText(const proto::Program& program, int buffer) {
  const proto::Buffer& place = program.buffers(buffer);
  if (place.has_parameter()) {
    return absl::StrCat("argument ", place.parameter(), " ",
                        ShapeText(program.parameters(), place.parameter()));
  }
  if (place.has_result()) {
    return absl::StrCat("result ", place.result(), " ", ShapeText(program.results(), place.result()));
  }
  return absl::StrCat(place.has_constant() ? "constant b" : "temporary b", buffer);
}

absl::Status WithLargestBuffers(absl::Status error, const proto::Program& program) {
  if (!absl::IsResourceExhausted(error) || program.buffers().empty()) return error;
  std::vector<int> buffers(program.buffers_size());
  std::iota(buffers.begin(), buffers.end(), 0);
  std::ranges::stable_sort(buffers, std::greater(),
                           [&](int buffer) { return program.buffers(buffer).size(); });
  std::vector<std::string_view> origins(buffers.size());
  FindOrigins(program.thunks(), origins);
  buffers.resize(std::min(buffers.size(), kMostListed));

  std::string text = absl::StrCat(error.message(), "\nThe largest buffers of ", program.name(),
                                  ", whose temporaries share ", BytesText(program.arena_size()), ":");
  for (const int buffer : buffers) {
    absl::StrAppendFormat(&text, "\n%13s  %s%s%s", BytesText(program.buffers(buffer).size()),
                          BufferText(program, buffer), origins[buffer].empty() ? "" : ", from ",
                          origins[buffer]);
  }
  return absl::ResourceExhaustedError(text);
}

}  // namespace kiln
