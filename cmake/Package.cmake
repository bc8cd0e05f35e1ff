# What is installed besides the libraries, and the .deb that CPack makes of it all.

include(CMakePackageConfigHelpers)

install(FILES include/belay.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Belay)
install(EXPORT Belay NAMESPACE Belay:: FILE BelayTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(BelayConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/BelayConfig.cmake ${PROJECT_BINARY_DIR}/BelayConfigVersion.cmake
  DESTINATION ${package_dir})
