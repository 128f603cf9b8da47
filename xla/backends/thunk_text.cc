#include "xla/backends/thunk_text.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xla/hlo/text/foreign_attributes.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;

std::string AttributesText(const proto::CustomCallThunk& call) {
  const absl::StatusOr<ForeignDictionary> attributes = FromProto(call.attributes());
  return !attributes.ok() || attributes->empty() ? "" : " " + text::DictionaryText(*attributes);
}

void AppendText(const Thunks& thunks, const std::string& indent, std::string& text) {
  const auto names = [](const auto& buffers) {
    return absl::StrJoin(buffers, ", ",
                         [](std::string* out, int buffer) { absl::StrAppend(out, "b", buffer); });
  };
  for (const proto::Thunk& thunk : thunks) {
    absl::StrAppend(&text, indent, KindText(thunk), " (", names(thunk.inputs()), ") -> (",
                    names(thunk.outputs()), ")", AttributesText(thunk.custom_call()),
                    thunk.origin().empty() ? "" : "  // ", thunk.origin(), "\n");
    const auto append_nested = [&](std::string_view label, const Thunks& nested) {
      absl::StrAppend(&text, indent, "  ", label, ":\n");
      AppendText(nested, indent + "    ", text);
    };
    if (thunk.has_loop()) {
      append_nested("condition", thunk.loop().condition());
      append_nested("body", thunk.loop().body());
    }
    for (const auto& branch : thunk.conditional().branches()) append_nested("branch", branch.thunks());
    for (const auto& lane : thunk.concurrent().lanes()) append_nested("lane", lane.thunks());
  }
}

}  // namespace

std::string ThunksToText(const proto::Program& description) {
  std::string text;
  for (int i = 0; i < description.buffers_size(); ++i) {
    const proto::Buffer& buffer = description.buffers(i);
    absl::StrAppend(&text, "b", i, ": ", buffer.size(), " bytes, ");
    if (buffer.has_parameter()) absl::StrAppend(&text, "parameter ", buffer.parameter(), "\n");
    if (buffer.has_result()) absl::StrAppend(&text, "result ", buffer.result(), "\n");
    if (buffer.has_constant()) absl::StrAppend(&text, "constant ", buffer.constant(), "\n");
    if (buffer.has_arena_offset()) absl::StrAppend(&text, "arena + ", buffer.arena_offset(), "\n");
  }
  AppendText(description.thunks(), "", text);
  return text;
}

}  // namespace kiln
