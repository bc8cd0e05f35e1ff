# Read by find_package(Belay). Its components are the optional libraries:
# testkit, monitor, nats, net, store.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/BelayTargets.cmake)

foreach(component ${Belay_FIND_COMPONENTS})
  if(TARGET Belay::${component})
    set(Belay_${component}_FOUND TRUE)
  elseif(Belay_FIND_REQUIRED_${component})
    set(Belay_FOUND FALSE)
    set(Belay_NOT_FOUND_MESSAGE "This Belay was built without the library ${component}")
  endif()
endforeach()
