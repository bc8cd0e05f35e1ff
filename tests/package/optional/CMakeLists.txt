# A user's project, with one program for each form of each optional library in NAMES.
cmake_minimum_required(VERSION 3.16)
project(Optional C)

find_package(Belay 0.2 REQUIRED COMPONENTS ${NAMES})
foreach(name ${NAMES})
  foreach(form ${name} ${name}-static)
    add_executable(${form} ${name}.c)
    target_link_libraries(${form} PRIVATE Belay::${form})
  endforeach()
endforeach()
