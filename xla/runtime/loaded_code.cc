#include "xla/runtime/loaded_code.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/runtime/cpu_features.h"
#include "xla/runtime/elf_object.h"
#include "xla/runtime/external_symbols.h"

namespace kiln {
namespace {

// How code reaches a symbol that may be further away than 32 bits can say. The stub as a whole is the
// symbol's entry in the procedure linkage table, and `address` its entry in the global offset table.
struct Stub {
  uint8_t jump[8] = {0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc};  // jmp *2(%rip), and padding.
  char* address;
};

bool UsesOffsetTable(const ElfObject::Relocation& relocation) {
  return relocation.type == R_X86_64_GOTPCREL || relocation.type == R_X86_64_GOTPCRELX ||
         relocation.type == R_X86_64_REX_GOTPCRELX;
}

bool NeedsStub(const ElfObject& object, const ElfObject::Relocation& relocation) {
  return UsesOffsetTable(relocation) || (relocation.type == R_X86_64_PLT32 &&
                                         object.symbols[relocation.symbol].section == ElfObject::kElsewhere);
}

// The file in which perf looks for the names of generated code. Null unless KILN_PERF_MAP=1.
std::FILE* PerfMap() {
  static std::FILE* const file = []() -> std::FILE* {
    if (absl::NullSafeStringView(std::getenv("KILN_PERF_MAP")) != "1") return nullptr;
    const std::string path = absl::StrCat("/tmp/perf-", getpid(), ".map");
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    return descriptor < 0 ? nullptr : fdopen(descriptor, "a");
  }();
  return file;
}

}  // namespace

// Lays all objects out in one mapping: first code, constants and stubs, then any writable data. That takes
// two system calls, and a small kernel a single page.
class LoadedCode::Linker {
 public:
  Linker(LoadedCode& code, const Routines& routines) : code_(code), routines_(routines) {}

  absl::Status Link(absl::Span<const std::string> files) {
    for (const std::string& file : files) {
      KILN_ASSIGN_OR_RETURN(ElfObject object, ElfObject::Parse(file));
      objects_.push_back({std::move(object)});
    }
    PlaceSections(/*writable=*/false);
    PlaceStubs();
    const int64_t executable_size = Reserve(0, getpagesize());
    PlaceSections(/*writable=*/true);
    if (size_ == 0) return absl::OkStatus();

    void* const base =
        mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (base == MAP_FAILED) return absl::ErrnoToStatus(errno, "Cannot map memory for code");
    code_.mapping_ = {static_cast<char*>(base), static_cast<size_t>(size_)};
    for (const PlacedObject& object : objects_) CopyAndExport(object);
    for (const PlacedObject& object : objects_) {
      for (const ElfObject::Relocation& relocation : object.relocations) {
        KILN_RETURN_IF_ERROR(Relocate(object, relocation));
      }
    }
    if (mprotect(base, executable_size, PROT_READ | PROT_EXEC) != 0) {
      return absl::ErrnoToStatus(errno, "Cannot make code executable");
    }
    if (std::FILE* const map = PerfMap()) NameSymbols(map);
    return absl::OkStatus();
  }

 private:
  struct PlacedObject : ElfObject {
    std::vector<int64_t> section_offsets = std::vector<int64_t>(sections.size());
    absl::flat_hash_map<int, int64_t> stub_offsets;  // By symbol.
  };

  int64_t Reserve(int64_t size, int64_t alignment) {
    const int64_t offset = RoundUp(size_, alignment);
    size_ = offset + size;
    return offset;
  }

  void PlaceSections(bool writable) {
    for (PlacedObject& object : objects_) {
      for (size_t i = 0; i < object.sections.size(); ++i) {
        const ElfObject::Section& section = object.sections[i];
        if (section.is_writable == writable) {
          object.section_offsets[i] = Reserve(section.size, section.alignment);
        }
      }
    }
  }

  void PlaceStubs() {
    for (PlacedObject& object : objects_) {
      for (const ElfObject::Relocation& relocation : object.relocations) {
        if (NeedsStub(object, relocation) && !object.stub_offsets.contains(relocation.symbol)) {
          object.stub_offsets[relocation.symbol] = Reserve(sizeof(Stub), sizeof(Stub));
        }
      }
    }
  }

  char* AddressIn(const PlacedObject& object, int section, int64_t offset) const {
    return code_.mapping_.data() + object.section_offsets[section] + offset;
  }

  // An object holds one function, so that ends with its section.
  void NameSymbols(std::FILE* map) const {
    for (const PlacedObject& object : objects_) {
      for (const ElfObject::Symbol& symbol : object.symbols) {
        if (!symbol.is_global || symbol.section == ElfObject::kElsewhere) continue;
        absl::FPrintF(map, "%x %x %s\n",
                      reinterpret_cast<uintptr_t>(AddressIn(object, symbol.section, symbol.offset)),
                      object.sections[symbol.section].size - symbol.offset, symbol.name);
      }
    }
    std::fflush(map);
  }

  // Where several objects define a name, the first is exported, and each keeps to its own.
  void CopyAndExport(const PlacedObject& object) {
    for (size_t i = 0; i < object.sections.size(); ++i) {
      object.sections[i].contents.copy(AddressIn(object, i, 0), std::string_view::npos);
    }
    for (const ElfObject::Symbol& symbol : object.symbols) {
      if (symbol.is_global && symbol.section != ElfObject::kElsewhere) {
        code_.symbols_.try_emplace(symbol.name, AddressIn(object, symbol.section, symbol.offset),
                                   object.sections[symbol.section].size - symbol.offset);
      }
    }
  }

  absl::StatusOr<char*> Resolve(const PlacedObject& object, const ElfObject::Symbol& symbol) const {
    if (symbol.section != ElfObject::kElsewhere) return AddressIn(object, symbol.section, symbol.offset);
    if (const auto found = code_.symbols_.find(symbol.name); found != code_.symbols_.end()) {
      return found->second.data();
    }
    if (void* const address = FindExternalSymbol(symbol.name, routines_)) return static_cast<char*>(address);
    return InvalidArgument("Object code refers to '", symbol.name, "', which the runtime does not provide");
  }

  absl::Status Relocate(const PlacedObject& object, const ElfObject::Relocation& relocation) const {
    const ElfObject::Symbol& symbol = object.symbols[relocation.symbol];
    KILN_ASSIGN_OR_RETURN(char* target, Resolve(object, symbol));
    if (NeedsStub(object, relocation)) {
      Stub* const stub =
          new (&code_.mapping_[object.stub_offsets.at(relocation.symbol)]) Stub{.address = target};
      target = reinterpret_cast<char*>(stub) + (UsesOffsetTable(relocation) ? offsetof(Stub, address) : 0);
    }
    char* const place = AddressIn(object, relocation.section, relocation.offset);
    const uint64_t value = reinterpret_cast<uint64_t>(target) + relocation.addend;
    if (relocation.type == R_X86_64_64) {
      std::memcpy(place, &value, sizeof value);
    } else if (relocation.type == R_X86_64_PC32 || relocation.type == R_X86_64_PLT32 ||
               UsesOffsetTable(relocation)) {
      const auto distance = static_cast<int64_t>(value - reinterpret_cast<uint64_t>(place));
      if (!std::in_range<int32_t>(distance)) {
        return InvalidArgument("Object code cannot reach '", symbol.name, "'");
      }
      std::memcpy(place, &distance, sizeof(int32_t));
    } else {
      return Unimplemented("Object code has a relocation of type ", relocation.type, " for '", symbol.name,
                           "'");
    }
    return absl::OkStatus();
  }

  LoadedCode& code_;
  const Routines& routines_;
  std::vector<PlacedObject> objects_;
  int64_t size_ = 0;
};

absl::StatusOr<std::unique_ptr<LoadedCode>> LoadedCode::Load(absl::Span<const std::string> objects,
                                                             absl::Span<const std::string> cpu_features) {
  for (const std::string& feature : cpu_features) {
    if (!HostHasCpuFeature(feature)) {
      return absl::FailedPreconditionError(
          absl::StrCat("The program was compiled for processors with ", feature,
                       ", which this one lacks; compile it here, or with a lower --xla_cpu_max_isa"));
    }
  }
  std::unique_ptr<LoadedCode> code(new LoadedCode);
  KILN_RETURN_IF_ERROR(Linker(*code, RoutinesWithin(cpu_features)).Link(objects));
  return code;
}

LoadedCode::~LoadedCode() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

absl::StatusOr<void*> LoadedCode::Find(std::string_view symbol) const {
  KILN_ASSIGN_OR_RETURN(const absl::Span<char> bytes, FindBytes(symbol));
  return bytes.data();
}

absl::StatusOr<absl::Span<char>> LoadedCode::FindBytes(std::string_view symbol) const {
  const auto found = symbols_.find(symbol);
  if (found == symbols_.end()) return InvalidArgument("The object code does not define '", symbol, "'");
  return found->second;
}

}  // namespace kiln
