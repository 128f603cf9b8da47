#include "xla/native/object_merger.h"

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "xla/base/status.h"
#include "xla/native/elf_writer.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::native {
namespace {

namespace elf = llvm::ELF;
using Format = llvm::object::ELF64LE;

struct Symbol;

struct Section {
  ElfWriter::Segment segment;
  std::string_view contents;  // Empty if it is all zeros.
  int64_t size, alignment;
  llvm::ArrayRef<Format::Rela> relocations;
  std::vector<Symbol>* symbols = nullptr;  // Of its file.
  int64_t offset = -1;                     // In its segment, once it has been reached.
};

struct Symbol {
  std::string_view name;
  Section* section = nullptr;  // Null if it is defined elsewhere.
  int64_t offset = 0, size = 0;
  int type = elf::STT_NOTYPE, binding = elf::STB_GLOBAL;
  int number = -1;  // The writer's, once it has been reached.
};

template <typename T>
absl::StatusOr<T> Checked(llvm::Expected<T> value) {
  if (value) return *std::move(value);
  return InvalidArgument("malformed object code: ", llvm::toString(value.takeError()));
}

ElfWriter::Segment SegmentOf(const Format::Shdr& header) {
  using enum ElfWriter::Segment;
  const bool is_zero = header.sh_type == elf::SHT_NOBITS;
  if (header.sh_flags & elf::SHF_TLS) return is_zero ? kThreadZeros : kThreadData;
  if (header.sh_flags & elf::SHF_WRITE) return is_zero ? kZeros : kData;
  return header.sh_flags & elf::SHF_EXECINSTR ? kCode : kConstants;
}

class Merger {
 public:
  absl::Status AddObject(std::string_view bytes) {
    KILN_ASSIGN_OR_RETURN(const auto file, Checked(llvm::object::ELFFile<Format>::create(bytes)));
    KILN_REQUIRE(machine_ == 0 || machine_ == file.getHeader().e_machine, "object code of two architectures");
    machine_ = file.getHeader().e_machine;
    KILN_ASSIGN_OR_RETURN(const auto headers, Checked(file.sections()));
    std::vector<Symbol>& symbols = symbols_.emplace_back();
    std::vector<Section*> sections(headers.size());
    const auto section_at = [&](size_t index) { return index < sections.size() ? sections[index] : nullptr; };
    for (const Format::Shdr& header : headers) {
      if (!(header.sh_flags & elf::SHF_ALLOC)) continue;
      Section& section = sections_.emplace_back(Section{SegmentOf(header),
                                                        {},
                                                        static_cast<int64_t>(header.sh_size),
                                                        std::max<int64_t>(header.sh_addralign, 1),
                                                        {},
                                                        &symbols});
      sections[&header - headers.data()] = &section;
      if (header.sh_type == elf::SHT_NOBITS) continue;
      KILN_ASSIGN_OR_RETURN(const auto contents, Checked(file.getSectionContents(header)));
      section.contents = llvm::toStringRef(contents);
    }
    for (const Format::Shdr& header : headers) {
      if (header.sh_type == elf::SHT_RELA && section_at(header.sh_info)) {
        KILN_ASSIGN_OR_RETURN(section_at(header.sh_info)->relocations, Checked(file.relas(header)));
      }
      if (header.sh_type != elf::SHT_SYMTAB) continue;
      KILN_ASSIGN_OR_RETURN(const llvm::StringRef names, Checked(file.getStringTableForSymtab(header)));
      KILN_ASSIGN_OR_RETURN(const auto entries, Checked(file.symbols(&header)));
      for (const Format::Sym& entry : entries) {
        KILN_ASSIGN_OR_RETURN(const llvm::StringRef name, Checked(entry.getName(names)));
        symbols.push_back({name, section_at(entry.st_shndx), static_cast<int64_t>(entry.st_value),
                           static_cast<int64_t>(entry.st_size), entry.getType(), entry.getBinding()});
      }
    }
    for (Symbol& symbol : symbols) Declare(symbol);
    return absl::OkStatus();
  }

  void AddConstant(std::string_view name, std::string_view bytes) {
    Section& section = sections_.emplace_back(
        Section{ElfWriter::Segment::kConstants, bytes, std::ssize(bytes), kBufferAlignment});
    Declare(symbols_.emplace_back(1, Symbol{name, &section, 0, section.size, elf::STT_OBJECT}).front());
  }

  absl::Status Export(std::string_view name, std::string_view new_name) {
    const auto found = globals_.find(name);
    KILN_REQUIRE(found != globals_.end() && found->second->section, "no object defines ", name);
    Symbol& symbol = *found->second;
    Reach(*symbol.section);
    writer_.AddSymbol({new_name, symbol.section->segment, symbol.section->offset + symbol.offset, symbol.size,
                       elf::STT_FUNC, elf::STB_GLOBAL});
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Finish() {
    for (size_t i = 0; i < reached_.size(); ++i) {
      const Section& section = *reached_[i];
      for (const Format::Rela& relocation : section.relocations) {
        const uint32_t symbol = relocation.getSymbol(/*isMips64EL=*/false);
        KILN_REQUIRE(symbol < section.symbols->size(), "malformed object code: it has no symbol ", symbol);
        writer_.AddRelocation(section.segment, {static_cast<int64_t>(section.offset + relocation.r_offset),
                                                relocation.getType(/*isMips64EL=*/false),
                                                Reach((*section.symbols)[symbol]), relocation.r_addend});
      }
    }
    return writer_.Write(machine_);
  }

 private:
  // The first definition of a name stands for all, which for an inline function are alike.
  void Declare(Symbol& symbol) {
    if (symbol.binding == elf::STB_LOCAL) return;
    Symbol*& known = globals_[symbol.name];
    if (known == nullptr || known->section == nullptr) known = &symbol;
  }

  void Reach(Section& section) {
    if (section.offset >= 0) return;
    section.offset = writer_.Append(section.segment, section.contents, section.size, section.alignment);
    reached_.push_back(&section);
  }

  int Reach(Symbol& mention) {
    Symbol& symbol = mention.binding == elf::STB_LOCAL ? mention : *globals_.at(mention.name);
    if (symbol.number >= 0) return symbol.number;
    if (symbol.section == nullptr) {
      return symbol.number =
                 writer_.AddSymbol({symbol.name, std::nullopt, 0, 0, symbol.type, symbol.binding});
    }
    Reach(*symbol.section);
    const ElfWriter::Segment segment = symbol.section->segment;
    const int type = ElfWriter::IsPerThread(segment)   ? elf::STT_TLS
                     : symbol.type == elf::STT_SECTION ? elf::STT_NOTYPE
                                                       : symbol.type;
    return symbol.number =
               writer_.AddSymbol({symbol.name.empty() ? ".Lsection" : symbol.name, segment,
                                  symbol.section->offset + symbol.offset, symbol.size, type, elf::STB_LOCAL});
  }

  int machine_ = 0;
  std::deque<Section> sections_;
  std::deque<std::vector<Symbol>> symbols_;  // By file.
  absl::flat_hash_map<std::string_view, Symbol*> globals_;
  std::vector<Section*> reached_;
  ElfWriter writer_;
};

}  // namespace

absl::StatusOr<std::string> MergeObjects(const MergeInputs& inputs) {
  Merger merger;
  for (const std::string_view object : inputs.objects) KILN_RETURN_IF_ERROR(merger.AddObject(object));
  for (const auto& [name, bytes] : inputs.constants) merger.AddConstant(name, bytes);
  for (const auto& [name, new_name] : inputs.exports) KILN_RETURN_IF_ERROR(merger.Export(name, new_name));
  return merger.Finish();
}

}  // namespace kiln::native
