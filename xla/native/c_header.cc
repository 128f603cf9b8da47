#include "xla/native/c_header.h"

#include <cstring>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "xla/base/status.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::native {
namespace {

// The keywords of C and C++, the lower-case macros of their compilers and libraries, and the header's own.
constexpr std::string_view kReserved =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum errno explicit export extern false float for "
    "friend goto if imaginary inline int linux long mutable namespace new noexcept noreturn not not_eq "
    "nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return "
    "short signed sizeof static static_assert static_cast stderr stdin stdout struct switch template this "
    "thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using "
    "virtual void volatile while workspace xor xor_eq";

// $0 is the name, $1 the same in upper case, $2 the arrays' macros, $3 the parameters, $4 the CPU features.
constexpr std::string_view kTemplate = R"( It needs a processor with: $4 */
#ifndef $1_KILN_H_
#define $1_KILN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays are dense and row-major. A SIZE counts values of the C type, of which a complex number takes two. */
$2
/* What a call returns. */
#define $1_OK 0
#define $1_UNSUPPORTED_PROCESSOR 1
#define $1_OUT_OF_MEMORY 2

/* The bytes that a workspace needs, at any alignment. The first call also starts the model's threads. */
size_t $0_workspace_size(void);

/* Allocates such a workspace, on huge pages if it is large. Pass it to free(). NULL if memory ran out. */
void* $0_create_workspace(void);

/* Runs the model. A result must not overlap any other array. Calls may run at the same time if each has a
   workspace of its own. With a workspace a call allocates nothing; with NULL it allocates one. */
int $0_run(
$3    void* workspace);

/* The same, with the parameters and then the results in an array. */
int $0_run_buffers(void* const* buffers, void* workspace);

#ifdef __cplusplus
}
#endif

#endif
)";

// A float that C lacks is passed as its bits.
std::string CType(ElementType type) {
  if (type == ElementType::kToken) return "void";
  if (ComponentType(type) == ElementType::kF32) return "float";
  if (ComponentType(type) == ElementType::kF64) return "double";
  return absl::StrCat(IsSigned(type) && BitWidth(type) >= 8 ? "int" : "uint", 8 * ByteWidth(type), "_t");
}

// Text that can neither end a comment nor start one, nor form a trigraph.
std::string Inert(std::string_view text) {
  return absl::StrReplaceAll(absl::CHexEscape(text), {{"*", "\\x2a"}, {"?", "\\x3f"}, {"\\'", "'"}});
}

class Declarer {
 public:
  explicit Declarer(std::string_view model) : model_(model) {}

  absl::Status Declare(const google::protobuf::RepeatedPtrField<proto::Shape>& shapes,
                       const std::vector<std::string>& names, std::string_view kind,
                       std::string_view qualifier) {
    for (int i = 0; i < shapes.size(); ++i) {
      KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(shapes[i]));
      const std::string_view given = i < std::ssize(names) ? std::string_view(names[i]) : "";
      const std::string name =
          Unique(IdentifierFrom(given), kind, shapes.size() == 1 ? "" : absl::StrCat("_", i));
      const std::string macro = absl::AsciiStrToUpper(absl::StrCat(model_, "_", name));
      absl::StrAppend(&macros, "\n/* ", given.empty() ? name : Inert(given), ": ", shape, " */\n");
      absl::StrAppend(&macros, "#define ", macro, "_RANK ", shape.rank(), "\n");
      if (shape.rank() > 0) {
        absl::StrAppend(&macros, "#define ", macro, "_SHAPE {", absl::StrJoin(shape.dimensions, ", "), "}\n");
      }
      absl::StrAppend(&macros, "#define ", macro, "_SIZE ",
                      shape.element_count() * (IsComplex(shape.type) ? 2 : 1), "\n");
      absl::StrAppend(&parameters, "    ", qualifier, CType(shape.type), "* ", name, ",\n");
    }
    return absl::OkStatus();
  }

  std::string macros, parameters;

 private:
  std::string Unique(std::string name, std::string_view kind, std::string_view number) {
    if (name.starts_with("result_")) name.erase(0, std::strlen("result_"));  // JAX's root of all results.
    if (name.empty()) name = absl::StrCat(kind, number);
    if (absl::ascii_isdigit(name[0])) name = absl::StrCat(kind, "_", name);
    if (name.ends_with("_t") && (name.starts_with("int") || name.starts_with("uint") ||
                                 name.starts_with("size") || name.find("char") != std::string::npos)) {
      taken_.insert(name);  // It may be a type.
    }
    std::string candidate = name;
    for (int& count = counts_[name]; !taken_.insert(candidate).second;) {
      candidate = absl::StrCat(name, "_", ++count);
    }
    return candidate;
  }

  const std::string_view model_;
  absl::flat_hash_set<std::string> taken_ = absl::StrSplit(kReserved, ' ');
  absl::flat_hash_map<std::string, int> counts_;
};

}  // namespace

std::string IdentifierFrom(std::string_view text) {
  std::string spaced;
  for (const char letter : text) {
    spaced.push_back(absl::ascii_isalnum(letter) ? absl::ascii_tolower(letter) : ' ');
  }
  return absl::StrJoin(absl::StrSplit(spaced, ' ', absl::SkipEmpty()), "_");
}

absl::StatusOr<std::string> CHeader(const proto::Program& program, std::string_view name,
                                    const NativeOutput& output) {
  Declarer declarer(name);
  KILN_RETURN_IF_ERROR(declarer.Declare(program.parameters(), output.parameter_names, "argument", "const "));
  KILN_RETURN_IF_ERROR(declarer.Declare(program.results(), output.result_names, "result", ""));
  return std::string(kHeaderStart) + absl::Substitute(kTemplate, name, absl::AsciiStrToUpper(name),
                                                      declarer.macros, declarer.parameters,
                                                      Inert(absl::StrJoin(program.cpu_features(), " ")));
}

}  // namespace kiln::native
