# find_package(Kiln) defines:
#   Kiln::kiln, Kiln::runtime            the C++ interface, with and without the compiler
#   Kiln::kiln_c, Kiln::runtime_c        the C interface alone, which needs no Abseil
if(TARGET Kiln::kiln_c)
  return()
endif()
get_filename_component(Kiln_PREFIX "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

# No Abseil type crosses into Kiln, so the project's own will do. Failing that, the wheel has the part of one
# that the headers need, in a namespace of its own.
if(NOT TARGET absl::statusor AND CMAKE_CXX_COMPILER_LOADED)
  find_package(absl CONFIG QUIET)
endif()
add_library(Kiln::abseil INTERFACE IMPORTED)
if(TARGET absl::statusor)
  target_link_libraries(Kiln::abseil INTERFACE absl::inlined_vector absl::span absl::statusor absl::strings)
else()
  file(GLOB _kiln_abseil "${Kiln_PREFIX}/libkiln_absl_*")
  target_include_directories(Kiln::abseil INTERFACE "${Kiln_PREFIX}/abseil")
  target_link_libraries(Kiln::abseil INTERFACE ${_kiln_abseil})
endif()

function(_kiln_add_library name file)
  add_library(Kiln::${name}_c SHARED IMPORTED)
  set_target_properties(Kiln::${name}_c PROPERTIES
    IMPORTED_LOCATION "${Kiln_PREFIX}/${file}"
    IMPORTED_SONAME "${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${Kiln_PREFIX}/include")
  add_library(Kiln::${name} INTERFACE IMPORTED)
  target_link_libraries(Kiln::${name} INTERFACE Kiln::${name}_c Kiln::abseil)
  target_compile_features(Kiln::${name} INTERFACE cxx_std_17)
endfunction()
_kiln_add_library(kiln libkiln.so)
_kiln_add_library(runtime libkiln_runtime.so)
