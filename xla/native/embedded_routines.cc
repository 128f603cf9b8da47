#include "xla/native/embedded_routines.h"

#define KILN_EMBED(name, path)                                                                            \
  asm(".pushsection .rodata." #name ", \"a\"\n.balign 64\n" #name "_begin:\n.incbin \"" path "\"\n" #name \
      "_end:\n.popsection");                                                                              \
  extern "C" [[gnu::visibility("hidden")]] const char name##_begin[], name##_end[]

// The build defines the paths.
KILN_EMBED(kiln_routines_aarch64, KILN_ROUTINES_AARCH64);
KILN_EMBED(kiln_routines_x86_64, KILN_ROUTINES_X86_64);

namespace kiln::native {

std::string_view RoutinesObject(std::string_view architecture) {
  if (architecture == "aarch64") return {kiln_routines_aarch64_begin, kiln_routines_aarch64_end};
  return {kiln_routines_x86_64_begin, kiln_routines_x86_64_end};
}

}  // namespace kiln::native
