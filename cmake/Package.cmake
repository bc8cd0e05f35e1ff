# What is installed besides the libraries, and the .deb that CPack makes of it all.

include(CMakePackageConfigHelpers)

install(FILES include/belay.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Belay)
install(EXPORT Belay NAMESPACE Belay:: FILE BelayTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(BelayConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/BelayConfig.cmake ${PROJECT_BINARY_DIR}/BelayConfigVersion.cmake
  DESTINATION ${package_dir})
install(FILES include/belay/belay.hpp include/belay/inspect.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/belay)
install(FILES man/libbelay.3 man/libbelay-net.3 man/libbelay-store.3
  DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)

if(NOT BELAY_TOP_LEVEL)
  return()
endif()

set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/belay)
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright)
install(DIRECTORY docs/ DESTINATION ${doc_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME belay)
set(CPACK_PACKAGE_CONTACT "The Belay authors")
set(CPACK_PACKAGE_DESCRIPTION "A failure stops at the actor it happened in, a supervisor decides what happens
next, and the rest of the program keeps running. This package holds the
libraries, their headers, and belay-logs, which reads log files into SQL.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What pkg-config asks for, to link with the optional libraries.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libjson-c-dev, libmicrohttpd-dev, libnats-dev, libpq-dev, libsqlite3-dev, libssl-dev, libunistring-dev")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
