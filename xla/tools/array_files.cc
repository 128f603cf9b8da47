#include "xla/tools/array_files.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "absl/strings/str_join.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/tools/npy.h"
#include "xla/tools/zip.h"

namespace kiln::tools {
namespace {

bool IsArray(const Shape& shape) { return shape.type != ElementType::kToken; }

// A .npy file, by itself or in an archive.
struct ArrayFile {
  std::string name;  // For error messages.
  SharedBytes file;
  std::optional<PackedMember> member;

  absl::StatusOr<Shape> ReadShape(ElementType raw_type) const {
    return member ? ReadNpyShape(member->Head(kNpyHeadBytes), member->size, raw_type)
                  : ReadNpyShape(file.view, file.view.size(), raw_type);
  }
  absl::StatusOr<Literal> Read(ElementType raw_type) const {
    if (!member) return ReadNpy(file.view, raw_type);
    KILN_ASSIGN_OR_RETURN(const std::string contents, member->Unpack());
    return ReadNpy(contents, raw_type);
  }
};

absl::StatusOr<std::vector<ArrayFile>> CollectFiles(absl::Span<const std::string> paths) {
  std::vector<ArrayFile> files;
  for (const std::string& path : paths) {
    KILN_ASSIGN_OR_RETURN(const SharedBytes file, MapFile(path));
    if (!IsZip(file.view)) {
      files.push_back({path, file});
      continue;
    }
    const absl::StatusOr<std::vector<PackedMember>> members = ReadZip(file.view);
    KILN_REQUIRE(members.ok(), path, ": ", members.status().message());
    for (const PackedMember& member : *members) {
      files.push_back({absl::StrCat(path, " (", member.name, ")"), file, member});
    }
  }
  return files;
}

// NumPy makes 64-bit arrays by default, so narrow them as JAX does; but never wrap an integer.
absl::StatusOr<Literal> ReadArgument(const ArrayFile& file, const Shape& parameter) {
  KILN_ASSIGN_OR_RETURN(const Shape shape, file.ReadShape(parameter.type));
  const bool are_integers = IsInteger(shape.type) && IsInteger(parameter.type);
  KILN_REQUIRE(shape.dimensions == parameter.dimensions &&
                   (are_integers || KindOf(shape.type) == KindOf(parameter.type)),
               "the array is ", shape);
  KILN_ASSIGN_OR_RETURN(const Literal array, file.Read(parameter.type));
  if (shape == parameter) return array;
  Literal converted(parameter);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    if (!are_integers) {
      converted.SetComplex(i, array.GetComplex(i));
      continue;
    }
    converted.SetInteger(i, array.GetInteger(i));
    KILN_REQUIRE(converted.GetDouble(i) == array.GetDouble(i), "element ", i, " is out of range");
  }
  return converted;
}

}  // namespace

absl::StatusOr<std::vector<Literal>> ReadArguments(absl::Span<const std::string> paths,
                                                   absl::Span<const Shape> parameters) {
  KILN_ASSIGN_OR_RETURN(const std::vector<ArrayFile> files, CollectFiles(paths));
  constexpr size_t kMostListed = 20;
  const int64_t wanted = std::ranges::count_if(parameters, IsArray);
  KILN_REQUIRE(std::ssize(files) == wanted, "the program takes ", wanted, " arrays, and the inputs hold ",
               files.size(), "; its parameters are (",
               absl::StrJoin(parameters.subspan(0, kMostListed), ", "),
               parameters.size() > kMostListed ? ", ...)" : ")");
  std::vector<Literal> arguments;
  auto file = files.begin();
  for (const Shape& parameter : parameters) {
    absl::StatusOr<Literal> argument = IsArray(parameter) ? ReadArgument(*file, parameter) : Literal();
    KILN_REQUIRE(argument.ok(), file->name, ", for parameter ", arguments.size(), " of shape ", parameter,
                 ": ", argument.status().message());
    arguments.push_back(*std::move(argument));
    if (IsArray(parameter)) ++file;
  }
  return arguments;
}

std::vector<Literal> RandomArguments(absl::Span<const Shape> parameters, uint64_t seed) {
  // The standard fixes this generator's output, unlike that of its distributions.
  std::mt19937_64 generator(seed);
  const auto uniform = [&] { return std::ldexp(static_cast<double>(generator() >> 11), -52) - 1; };
  std::vector<Literal> arguments;
  for (const Shape& shape : parameters) {
    Literal& argument = arguments.emplace_back(shape);
    const int integer_bits = std::min(3, BitWidth(shape.type) - (IsSigned(shape.type) ? 1 : 0));
    for (int64_t i = 0; IsArray(shape) && i < shape.element_count(); ++i) {
      if (IsComplex(shape.type)) {
        argument.SetComplex(i, {uniform(), uniform()});
      } else if (IsFloat(shape.type)) {
        argument.SetDouble(i, FormatOf(shape.type).has_sign ? uniform() : std::abs(uniform()));
      } else {
        argument.SetBits(i, generator() >> (64 - integer_bits));
      }
    }
  }
  return arguments;
}

absl::Status WriteResults(const std::string& path, absl::Span<const Literal> results) {
  std::vector<ZipMember> files;
  for (const Literal& result : results) {
    if (IsArray(result.shape())) {
      files.push_back({absl::StrCat("arr_", files.size(), ".npy"), WriteNpy(result)});
    }
  }
  if (!path.ends_with(".npy")) return WriteFile(path, WriteZip(files));
  KILN_REQUIRE(files.size() == 1, "a .npy file holds one array, and the program returns ", files.size(),
               "; name a .npz file");
  return WriteFile(path, files.front().contents);
}

}  // namespace kiln::tools
