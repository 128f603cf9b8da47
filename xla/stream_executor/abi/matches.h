// Whether Kiln's declaration of a driver's function calls it as the vendor's header does.
#pragma once

#include <string_view>
#include <type_traits>

#include "xla/stream_executor/gpu/driver_abi.h"

namespace kiln::driver {

// Each is an integer or an address of one size. Where both point to complete types, so are those.
template <typename Ours, typename Theirs>
constexpr bool IsPassedAlike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_pointer_t<Ours>;
    using TheirTarget = std::remove_pointer_t<Theirs>;
    if constexpr (requires { sizeof(OurTarget) + sizeof(TheirTarget); })
      return IsPassedAlike<OurTarget, TheirTarget>();
    return requires { sizeof(OurTarget); } == requires { sizeof(TheirTarget); };
  }
  return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
}

template <typename... Ours>
struct Parameters {
  template <typename Code, typename... Theirs>
  static constexpr bool Match(Code (*)(Theirs...)) {
    return sizeof(Code) == sizeof(Result) && (IsPassedAlike<Ours, Theirs>() && ...);
  }
};

}  // namespace kiln::driver

#define KILN_TEXT(symbol) #symbol
// A header that defines the symbol as a macro means a later version of it.
#define KILN_CHECK_SYMBOL(spelling, symbol, ...)                  \
  static_assert(std::string_view(spelling) == KILN_TEXT(symbol)); \
  static_assert(Parameters<__VA_ARGS__>::Match(symbol), spelling);
#define KILN_CHECK_OWN_CALL(symbol, ...) KILN_CHECK_SYMBOL(#symbol, symbol, __VA_ARGS__)
#define KILN_CHECK_NUMBER(ours, theirs) static_assert(static_cast<int>(ours) == static_cast<int>(theirs));
#define KILN_CHECK_FIELD(Ours, ours, Theirs, theirs) \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs));
