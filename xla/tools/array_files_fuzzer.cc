// Reads its input as a .npy or .npz file, and checks that what it holds is written and read back unchanged.
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "xla/tools/npy.h"
#include "xla/tools/zip.h"

namespace kiln::tools {
namespace {

void CheckArray(std::string_view bytes) {
  for (const ElementType raw_type : {ElementType::kBF16, ElementType::kS4}) {
    const absl::StatusOr<Literal> array = ReadNpy(bytes, raw_type);
    const absl::StatusOr<Shape> shape = ReadNpyShape(bytes.substr(0, kNpyHeadBytes), bytes.size(), raw_type);
    CHECK_EQ(array.status(), shape.status());
    if (!array.ok()) continue;
    CHECK(array->shape() == *shape);
    CHECK(ReadNpy(WriteNpy(*array), raw_type).value() == *array);
  }
}

void CheckArchive(std::string_view bytes) {
  const auto members = ReadZip(bytes);
  if (!members.ok()) return;
  for (const PackedMember& member : *members) {
    const std::string head = member.Head(kNpyHeadBytes);
    ReadNpyShape(head, member.size, ElementType::kBF16).IgnoreError();
    const absl::StatusOr<std::string> contents = member.Unpack();
    if (!contents.ok()) continue;
    CHECK(contents->starts_with(head));
    CheckArray(*contents);
    const std::string archive = WriteZip({{std::string(member.name), *contents}});
    CHECK(ReadZip(archive).value().at(0).Unpack() == contents);
  }
}

}  // namespace
}  // namespace kiln::tools

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  kiln::tools::IsZip(bytes) ? kiln::tools::CheckArchive(bytes) : kiln::tools::CheckArray(bytes);
  return 0;
}
