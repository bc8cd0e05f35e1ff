set(page ${CMAKE_CURRENT_BINARY_DIR}/page.inc)
belay_library(monitor address.c json.c kept_tree.c metrics.c monitor.c own_metrics.c routes.c
  sampler.c ${page}
  REQUIRES libmicrohttpd json-c DESCRIPTION "Metrics and a live page for Belay's actors")
if(NOT TARGET belay-monitor)
  return()
endif()

# The scripts share one scope. Each uses only those before it, and main.js lists the panels.
set(scripts dom.js format.js state.js data.js tree_model.js libraries.js summary.js rates.js load.js
  tree.js actor.js failures.js main.js)
list(TRANSFORM scripts PREPEND page/ OUTPUT_VARIABLE script_files)
add_custom_command(OUTPUT ${page} DEPENDS embed.cmake page/page.html page/style.css ${script_files}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page} "-DSCRIPTS=${scripts}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/page VERBATIM)
target_include_directories(belay-monitor PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(BELAY_INSTALL)
  install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/belay)
endif()
