#include "xla/native/elf_writer.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "xla/base/arithmetic.h"

namespace kiln::native {
namespace {

struct SegmentKind {
  std::string_view name;
  uint32_t type;
  uint64_t flags;
};
constexpr SegmentKind kSegmentKinds[] = {
    {".text", SHT_PROGBITS, SHF_EXECINSTR},
    {".rodata", SHT_PROGBITS, 0},
    {".data", SHT_PROGBITS, SHF_WRITE},
    {".bss", SHT_NOBITS, SHF_WRITE},
    {".tdata", SHT_PROGBITS, SHF_WRITE | SHF_TLS},
    {".tbss", SHT_NOBITS, SHF_WRITE | SHF_TLS},
};

// The sections are the null one, the segments, these two, and then the others.
constexpr uint32_t kSymbolSection = 1 + ElfWriter::kSegmentCount, kNameSection = kSymbolSection + 1;

// A file that grows by sections, all of whose names are in one table.
class File {
 public:
  uint32_t AddName(std::string_view name) {
    const size_t offset = names_.size();
    names_.append(name).push_back('\0');
    return offset;
  }

  // Returns where the section's contents go, which are zeros until then.
  char* AddSection(std::string_view name, Elf64_Shdr header) {
    header.sh_name = AddName(name);
    header.sh_offset = RoundUp(bytes_.size(), header.sh_addralign);
    bytes_.resize(header.sh_offset + (header.sh_type == SHT_NOBITS ? 0 : header.sh_size));
    headers_.push_back(header);
    return bytes_.data() + header.sh_offset;
  }

  template <typename Entry>
  void AddTable(std::string_view name, Elf64_Shdr header, const std::vector<Entry>& entries) {
    header.sh_size = entries.size() * sizeof(Entry), header.sh_addralign = 8,
    header.sh_entsize = sizeof(Entry);
    std::memcpy(AddSection(name, header), entries.data(), header.sh_size);
  }

  std::string Finish(int machine) && {
    headers_[kNameSection].sh_offset = bytes_.size();
    headers_[kNameSection].sh_size = names_.size();
    bytes_.append(names_);
    bytes_.resize(RoundUp(bytes_.size(), 8));
    const Elf64_Ehdr header{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = static_cast<uint16_t>(machine),
        .e_version = EV_CURRENT,
        .e_shoff = bytes_.size(),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<uint16_t>(headers_.size()),
        .e_shstrndx = kNameSection};
    std::memcpy(bytes_.data(), &header, sizeof header);
    bytes_.append(reinterpret_cast<const char*>(headers_.data()), headers_.size() * sizeof(Elf64_Shdr));
    return std::move(bytes_);
  }

 private:
  std::string bytes_ = std::string(sizeof(Elf64_Ehdr), '\0');
  std::string names_ = std::string(1, '\0');
  std::vector<Elf64_Shdr> headers_ = {{}};
};

}  // namespace

int64_t ElfWriter::Append(Segment segment, std::string_view contents, int64_t size, int64_t alignment) {
  Contents& to = segments_[static_cast<int>(segment)];
  const int64_t offset = RoundUp(to.size, alignment);
  if (!contents.empty()) to.pieces.emplace_back(offset, contents);
  to.size = offset + size;
  to.alignment = std::max(to.alignment, alignment);
  return offset;
}

int ElfWriter::AddSymbol(const Symbol& symbol) {
  symbols_.push_back(symbol);
  return static_cast<int>(symbols_.size() - 1);
}

void ElfWriter::AddRelocation(Segment segment, const Relocation& relocation) {
  segments_[static_cast<int>(segment)].relocations.push_back(relocation);
}

std::string ElfWriter::Write(int machine) const {
  File file;
  for (int i = 0; i < kSegmentCount; ++i) {
    const auto& [name, type, flags] = kSegmentKinds[i];
    char* const start =
        file.AddSection(name, {.sh_type = type,
                               .sh_flags = flags | SHF_ALLOC,
                               .sh_size = static_cast<uint64_t>(segments_[i].size),
                               .sh_addralign = static_cast<uint64_t>(segments_[i].alignment)});
    for (const auto& [offset, bytes] : segments_[i].pieces) bytes.copy(start + offset, bytes.size());
  }

  // Local symbols must come first.
  std::vector<Elf64_Sym> table = {{}};
  std::vector<uint64_t> positions(symbols_.size());
  uint32_t local_count = 0;
  for (const bool local : {true, false}) {
    local_count = table.size();
    for (size_t i = 0; i < symbols_.size(); ++i) {
      const Symbol& symbol = symbols_[i];
      if ((symbol.binding == STB_LOCAL) != local) continue;
      positions[i] = table.size();
      table.push_back({.st_name = file.AddName(symbol.name),
                       .st_info = static_cast<uint8_t>(ELF64_ST_INFO(symbol.binding, symbol.type)),
                       .st_shndx = static_cast<uint16_t>(
                           symbol.segment ? 1 + static_cast<int>(*symbol.segment) : SHN_UNDEF),
                       .st_value = static_cast<uint64_t>(symbol.offset),
                       .st_size = static_cast<uint64_t>(symbol.size)});
    }
  }
  file.AddTable(".symtab", {.sh_type = SHT_SYMTAB, .sh_link = kNameSection, .sh_info = local_count}, table);
  file.AddSection(".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1});

  for (uint32_t i = 0; i < kSegmentCount; ++i) {
    std::vector<Elf64_Rela> entries;
    for (const auto& [offset, type, symbol, addend] : segments_[i].relocations) {
      entries.push_back({static_cast<uint64_t>(offset), ELF64_R_INFO(positions[symbol], type), addend});
    }
    if (entries.empty()) continue;
    file.AddTable(
        absl::StrCat(".rela", kSegmentKinds[i].name),
        {.sh_type = SHT_RELA, .sh_flags = SHF_INFO_LINK, .sh_link = kSymbolSection, .sh_info = 1 + i},
        entries);
  }
  file.AddSection(".note.GNU-stack",
                  {.sh_type = SHT_PROGBITS, .sh_addralign = 1});  // It need not be executable.
  return std::move(file).Finish(machine);
}

}  // namespace kiln::native
