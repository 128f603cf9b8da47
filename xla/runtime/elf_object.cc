#include "xla/runtime/elf_object.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "xla/base/status.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxAlignment = 4096;
constexpr uint64_t kMaxZeroBytes = 1 << 20;  // Of sections that take no room in the file.
constexpr size_t kLongestName = 4096;

absl::Status Malformed(std::string_view how) { return InvalidArgument("Malformed object code: ", how); }

absl::StatusOr<std::string_view> Bytes(std::string_view file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) return Malformed("it is cut short");
  return file.substr(offset, size);
}

// Copies, because the file need not be aligned.
template <typename Entry>
absl::StatusOr<std::vector<Entry>> Table(std::string_view file, uint64_t offset, uint64_t size) {
  KILN_ASSIGN_OR_RETURN(const std::string_view bytes, Bytes(file, offset, size));
  std::vector<Entry> entries(size / sizeof(Entry));
  std::copy_n(bytes.data(), entries.size() * sizeof(Entry), reinterpret_cast<char*>(entries.data()));
  return entries;
}

absl::StatusOr<std::vector<Elf64_Shdr>> SectionHeaders(std::string_view file) {
  KILN_ASSIGN_OR_RETURN(const std::vector<Elf64_Ehdr> headers,
                        Table<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr)));
  const Elf64_Ehdr& header = headers[0];
  if (!file.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_REL ||
      header.e_machine != EM_X86_64) {
    return Malformed("it is not a relocatable x86-64 ELF file");
  }
  return Table<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
}

// Sections that do not overlap fit the file, which keeps the loader's time and memory in proportion to it.
absl::Status CheckSizes(std::string_view file, const std::vector<Elf64_Shdr>& headers) {
  uint64_t file_room = file.size(), zero_room = kMaxZeroBytes;
  for (const Elf64_Shdr& header : headers) {
    uint64_t& room = header.sh_type == SHT_NOBITS ? zero_room : file_room;
    if (header.sh_size > room) return Malformed("its sections are too large");
    room -= header.sh_size;
  }
  return absl::OkStatus();
}

absl::StatusOr<ElfObject::Section> ParseSection(std::string_view file, const Elf64_Shdr& header) {
  // Nothing unwinds through generated code.
  if (!(header.sh_flags & SHF_ALLOC) || (header.sh_type != SHT_PROGBITS && header.sh_type != SHT_NOBITS)) {
    return ElfObject::Section{};
  }
  const uint64_t alignment = std::max<uint64_t>(header.sh_addralign, 1);
  if (!std::has_single_bit(alignment) || alignment > kMaxAlignment) {
    return Malformed("a section's alignment is out of range");
  }
  ElfObject::Section section{.is_loaded = true,
                             .is_writable = (header.sh_flags & SHF_WRITE) != 0,
                             .size = static_cast<int64_t>(header.sh_size),
                             .alignment = static_cast<int64_t>(alignment)};
  if (header.sh_type == SHT_PROGBITS) {
    KILN_ASSIGN_OR_RETURN(section.contents, Bytes(file, header.sh_offset, header.sh_size));
  }
  return section;
}

bool IsLoaded(const ElfObject& object, uint64_t section) {
  return section < object.sections.size() && object.sections[section].is_loaded;
}

absl::Status ParseSymbols(std::string_view file, const Elf64_Shdr& header, const Elf64_Shdr& names_header,
                          ElfObject& object) {
  KILN_ASSIGN_OR_RETURN(const std::string_view names,
                        Bytes(file, names_header.sh_offset, names_header.sh_size));
  KILN_ASSIGN_OR_RETURN(const auto entries, Table<Elf64_Sym>(file, header.sh_offset, header.sh_size));
  for (const Elf64_Sym& entry : entries) {
    const size_t name_end = names.substr(0, entry.st_name + kLongestName).find('\0', entry.st_name);
    const int section = IsLoaded(object, entry.st_shndx) ? entry.st_shndx : ElfObject::kElsewhere;
    if (name_end == names.npos ||
        (section != ElfObject::kElsewhere && entry.st_value > object.sections[section].size)) {
      return Malformed("a symbol is out of range");
    }
    object.symbols.push_back({.name = names.substr(entry.st_name, name_end - entry.st_name),
                              .section = section,
                              .offset = static_cast<int64_t>(entry.st_value),
                              .is_global = ELF64_ST_BIND(entry.st_info) != STB_LOCAL});
  }
  return absl::OkStatus();
}

absl::Status ParseRelocations(std::string_view file, const Elf64_Shdr& header, ElfObject& object) {
  KILN_ASSIGN_OR_RETURN(const auto entries, Table<Elf64_Rela>(file, header.sh_offset, header.sh_size));
  const uint64_t section_size = object.sections[header.sh_info].size;
  for (const Elf64_Rela& entry : entries) {
    const uint32_t type = ELF64_R_TYPE(entry.r_info);
    const uint64_t width = type == R_X86_64_64 ? 8 : 4;
    if (ELF64_R_SYM(entry.r_info) >= object.symbols.size() || entry.r_offset > section_size ||
        width > section_size - entry.r_offset) {
      return Malformed("a relocation is out of range");
    }
    object.relocations.push_back({.type = type,
                                  .section = static_cast<int>(header.sh_info),
                                  .offset = static_cast<int64_t>(entry.r_offset),
                                  .symbol = static_cast<int>(ELF64_R_SYM(entry.r_info)),
                                  .addend = entry.r_addend});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ElfObject> ElfObject::Parse(std::string_view file) {
  KILN_ASSIGN_OR_RETURN(const std::vector<Elf64_Shdr> headers, SectionHeaders(file));
  KILN_RETURN_IF_ERROR(CheckSizes(file, headers));
  ElfObject object;
  for (const Elf64_Shdr& header : headers) {
    KILN_ASSIGN_OR_RETURN(object.sections.emplace_back(), ParseSection(file, header));
  }
  const auto symbols = std::ranges::find(headers, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  if (symbols == headers.end()) return object;
  if (symbols->sh_link >= headers.size()) return Malformed("its symbols have no names");
  KILN_RETURN_IF_ERROR(ParseSymbols(file, *symbols, headers[symbols->sh_link], object));
  for (const Elf64_Shdr& header : headers) {
    if (header.sh_type == SHT_RELA && IsLoaded(object, header.sh_info)) {
      KILN_RETURN_IF_ERROR(ParseRelocations(file, header, object));
    }
  }
  return object;
}

}  // namespace kiln
