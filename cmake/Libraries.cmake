# Declares the libraries. Each is compiled once, into a static library whose objects also make the
# shared one.
#
#   target           in this build   installed
#   belay-NAME       Belay::NAME     Belay::NAME-static
#   belay-NAME-so    Belay::NAME-so  Belay::NAME

if(BELAY_INSTALL)
  include(GNUInstallDirs)
endif()

# Raised when a change breaks old binaries.
set(BELAY_SOVERSION 0)

# belay_library(NAME SOURCE... [REQUIRES MODULE...] [DESCRIPTION TEXT]): libbelay-NAME, with the
# header belay/NAME.h; or the core, if NAME is belay. MODULEs are pkg-config's. If one is missing
# the library is skipped, so users ask `if(TARGET Belay::NAME)`.
#
# An optional library may include internal headers. What it calls in the core needs BELAY_API.
function(belay_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESCRIPTION REQUIRES)
  string(REGEX REPLACE "^belay-" "" name ${name})
  string(REGEX REPLACE "^belay-belay$" belay target belay-${name})

  if(arg_REQUIRES)
    if(PKG_CONFIG_FOUND)
      pkg_check_modules(belay_${name}_needs QUIET ${arg_REQUIRES})
    endif()
    if(NOT belay_${name}_needs_FOUND)
      message(STATUS "Skipping lib${target}: it needs pkg-config and ${arg_REQUIRES}")
      return()
    endif()
  endif()

  add_library(${target} STATIC ${arg_UNPARSED_ARGUMENTS})
  belay_target(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME ${name}-static)
  # Calls within the library stay direct and can be inlined, as in code that is not shared.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${belay_${name}_needs_INCLUDE_DIRS})
  belay_library_link(${target} belay ${belay_${name}_needs_LDFLAGS})

  add_library(${target}-so SHARED $<TARGET_OBJECTS:${target}>)
  add_dependencies(${target}-so ${target})
  belay_target(${target}-so)
  set_target_properties(${target}-so PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME ${target}
    VERSION ${PROJECT_VERSION} SOVERSION ${BELAY_SOVERSION} EXPORT_NAME ${name})
  target_link_options(${target}-so PRIVATE LINKER:-Bsymbolic-functions
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  belay_library_link(${target}-so belay-so ${belay_${name}_needs_LDFLAGS})

  if(BUILD_SHARED_LIBS AND NOT BELAY_TOP_LEVEL)
    add_library(Belay::${name} ALIAS ${target}-so)
  else()
    add_library(Belay::${name} ALIAS ${target})
  endif()
  add_library(Belay::${name}-so ALIAS ${target}-so)

  if(BELAY_INSTALL)
    belay_library_install(${target} ${name} "${arg_DESCRIPTION}" "${arg_REQUIRES}")
  elseif(NOT BUILD_SHARED_LIBS)
    set_target_properties(${target}-so PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Links one form of a library to the same form of the core, and to the given libraries.
function(belay_library_link target core)
  if(target STREQUAL core)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  else()
    target_link_libraries(${target} PUBLIC ${core})
  endif()
  target_link_libraries(${target} PRIVATE Threads::Threads ${ARGN})
endfunction()

function(belay_library_install target name description requires)
  install(TARGETS ${target} ${target}-so EXPORT Belay
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  if(name STREQUAL belay)
    set(core "")
  else()
    # It calls internal functions, so it works only with the core of its own release.
    set(core "belay = ${PROJECT_VERSION}")
    set_target_properties(${target}-so PROPERTIES INSTALL_RPATH $ORIGIN)
    install(FILES ${PROJECT_SOURCE_DIR}/include/belay/${name}.h
      DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/belay)
  endif()

  if(NOT description)
    set(description "${PROJECT_DESCRIPTION}: ${name}")
  endif()
  # For a static link, libpq's own file names archives that only the server's package has.
  set(private_libs "")
  if(libpq IN_LIST requires)
    list(REMOVE_ITEM requires libpq)
    set(private_libs " -lpq")
  endif()
  list(JOIN requires ", " requires)
  string(REGEX REPLACE " *([<>=]+) *" " \\1 " requires "${requires}") # pkg-config needs the spaces.
  # Paths count from the file itself, so they hold under any --prefix and after a move.
  set(pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH to_include ${pkgconfig} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/belay.pc.in ${target}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${target}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
