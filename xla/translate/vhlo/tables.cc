#include "xla/translate/vhlo/tables.h"

#include <array>
#include <bit>
#include <optional>
#include <utility>

namespace kiln::vhlo {
namespace {

// Resources are left unread: VHLO has no attribute that refers to one.
enum SectionId : uint8_t {
  kStringSection,
  kDialectSection,
  kEntrySection,
  kEntrySizeSection,
  kOperationSection,
  kPropertySection = 8,
  kSectionCount,
};

struct Section {
  int id;
  std::string_view bytes;
};

Section ReadSection(Cursor& cursor, std::string_view file) {
  constexpr uint8_t kIsAligned = 0x80;
  const uint8_t header = cursor.Byte();
  const uint64_t size = cursor.Number();
  if (header & kIsAligned) {
    const uint64_t alignment = cursor.Number(), offset = cursor.rest().data() - file.data();
    if (!std::has_single_bit(alignment)) cursor.Fail("a section is aligned to ", alignment, " bytes");
    cursor.Bytes(-offset & (alignment - 1));
  }
  return {header & ~kIsAligned, cursor.Bytes(size)};
}

// The sizes are listed from the last string to the first, and count a final zero.
std::vector<std::string_view> ReadStrings(Cursor cursor) {
  std::vector<uint64_t> sizes;
  cursor.List([&] { sizes.push_back(cursor.Number()); });
  std::vector<std::string_view> strings;
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
    strings.push_back(cursor.Bytes(*size - 1));
    cursor.Byte();
  }
  if (cursor.has_more()) cursor.Fail("its strings do not fill their section");
  return strings;
}

// Entries come in groups of one dialect.
void ReadGroup(Cursor& cursor, const std::vector<std::string_view>& dialects, auto read_entry) {
  const std::string_view* const dialect = cursor.Find(dialects, cursor.Number(), "dialect");
  cursor.List([&] { read_entry(*dialect); });
}

std::vector<std::string_view> ReadDialects(Cursor cursor, Tables& tables) {
  const auto read_name = [&](Version flagged_since) {
    return tables.version >= flagged_since ? cursor.FlaggedNumber() : Cursor::Flagged{cursor.Number(), false};
  };
  std::vector<std::string_view> dialects;
  cursor.List([&] {
    const auto [name, has_version] = read_name(kDialectVersions);
    dialects.push_back(tables.String(cursor, name));
    if (has_version) ReadSection(cursor, tables.file);
  });
  if (tables.version >= kOptionalLocations) cursor.Number();  // Of all the names that follow.
  while (cursor.has_more()) {
    ReadGroup(cursor, dialects, [&](std::string_view dialect) {
      tables.operation_names.push_back({dialect, tables.String(cursor, read_name(kProperties).number)});
    });
  }
  return dialects;
}

void ReadEntries(Cursor sizes, Cursor contents, const std::vector<std::string_view>& dialects,
                 Tables& tables) {
  const uint64_t attribute_count = sizes.Number(), type_count = sizes.Number();
  while (sizes.has_more()) {
    ReadGroup(sizes, dialects, [&](std::string_view dialect) {
      const auto [size, is_binary] = sizes.FlaggedNumber();
      (tables.attributes.size() < attribute_count ? tables.attributes : tables.types)
          .push_back({dialect, contents.Bytes(size), !is_binary});
    });
  }
  if (tables.attributes.size() != attribute_count || tables.types.size() != type_count) {
    sizes.Fail("it miscounts its attributes or types");
  }
}

}  // namespace

Tables Tables::Read(Cursor file) {
  Tables tables{.file = file.rest()};
  file.Bytes(kMagic.size());
  tables.version = file.Number();
  if (tables.version > kLatestVersion) {
    file.Fail("it has version ", tables.version, ", and the latest that Kiln reads is ", +kLatestVersion);
  }
  while (file.Byte() != 0) {  // The name of its producer.
  }

  std::array<std::optional<std::string_view>, kSectionCount> sections;
  while (file.has_more()) {
    const auto [id, bytes] = ReadSection(file, tables.file);
    std::optional<std::string_view>* const section = file.Find(sections, id, "kind of section");
    if (section != nullptr && std::exchange(*section, bytes)) file.Fail("it has section ", id, " twice");
  }
  const auto section = [&](SectionId id) {
    if (!sections[id]) file.Fail("it is cut short, or lacks section ", +id);
    return file.Over(sections[id].value_or(""));
  };
  tables.strings = ReadStrings(section(kStringSection));
  const std::vector<std::string_view> dialects = ReadDialects(section(kDialectSection), tables);
  ReadEntries(section(kEntrySizeSection), section(kEntrySection), dialects, tables);
  tables.operations = section(kOperationSection).rest();
  if (tables.version >= kProperties) {
    Cursor cursor = section(kPropertySection);
    if (cursor.has_more()) cursor.List([&] { tables.properties.push_back(cursor.Blob()); });
  }
  return tables;
}

std::string_view Tables::String(Cursor& cursor, uint64_t position) const {
  const std::string_view* const found = cursor.Find(strings, position, "string");
  return found != nullptr ? *found : "";
}

Cursor Tables::NestedOperations(Cursor& cursor) const {
  const auto [id, bytes] = ReadSection(cursor, file);
  if (id != kOperationSection) cursor.Fail("a region is in a section of kind ", id);
  return cursor.Over(bytes);
}

}  // namespace kiln::vhlo
