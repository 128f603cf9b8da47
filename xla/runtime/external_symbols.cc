#include "xla/runtime/external_symbols.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "xla/base/literal.h"

namespace kiln {
namespace {

// The compiler's helpers for 16-bit floats, which older system libraries lack. Such a value travels in the
// low bits of a vector register, just as the bits of a float do.
template <ElementType kType, typename Wide>
float Truncate(Wide value) {
  return std::bit_cast<float>(static_cast<uint32_t>(EncodeFloat(kType, value)));
}

template <typename Wide>
Wide ExtendHalf(float half) {
  return static_cast<Wide>(DecodeFloat(ElementType::kF16, std::bit_cast<uint32_t>(half) & 0xffff));
}

template <typename Function>
void* Address(Function* function) {
  return reinterpret_cast<void*>(function);
}

using Unary = double(double);
using Binary = double(double, double);
#define KILN_LIBM_FUNCTION(name, Signature) \
  {#name, Address<Signature>(::name)}, { #name "f", Address(::name##f) }

const absl::flat_hash_map<std::string_view, void*>& LibraryFunctions() {
  static const auto* const functions = new absl::flat_hash_map<std::string_view, void*>{
      {"memcpy", Address(std::memcpy)},
      {"memmove", Address(std::memmove)},
      {"memset", Address(std::memset)},
      KILN_LIBM_FUNCTION(ceil, Unary),
      KILN_LIBM_FUNCTION(floor, Unary),
      KILN_LIBM_FUNCTION(nearbyint, Unary),
      KILN_LIBM_FUNCTION(rint, Unary),
      KILN_LIBM_FUNCTION(round, Unary),
      KILN_LIBM_FUNCTION(roundeven, Unary),
      KILN_LIBM_FUNCTION(sqrt, Unary),
      KILN_LIBM_FUNCTION(trunc, Unary),
      KILN_LIBM_FUNCTION(fmax, Binary),
      KILN_LIBM_FUNCTION(fmin, Binary),
      KILN_LIBM_FUNCTION(fmod, Binary),
      KILN_LIBM_FUNCTION(pow, Binary),
      KILN_LIBM_FUNCTION(fma, double(double, double, double)),
      KILN_LIBM_FUNCTION(ldexp, double(double, int)),
      {"__extendhfsf2", Address(ExtendHalf<float>)},
      {"__extendhfdf2", Address(ExtendHalf<double>)},
      {"__truncsfhf2", Address(Truncate<ElementType::kF16, float>)},
      {"__truncdfhf2", Address(Truncate<ElementType::kF16, double>)},
      {"__truncsfbf2", Address(Truncate<ElementType::kBF16, float>)},
      {"__truncdfbf2", Address(Truncate<ElementType::kBF16, double>)},
  };
  return *functions;
}

}  // namespace

void* FindExternalSymbol(std::string_view name, const Routines& routines) {
  if (name == "kiln_product") return Address(routines.product);
  if (name == "kiln_transpose") return Address(routines.transpose);
  const auto found = LibraryFunctions().find(name);
  return found == LibraryFunctions().end() ? nullptr : found->second;
}

}  // namespace kiln
