# Joins the page with its style and the files in SCRIPTS, and writes the bytes to OUTPUT as a C
# initializer.
cmake_minimum_required(VERSION 3.16)

file(READ style.css STYLE)
foreach(file ${SCRIPTS})
  file(READ ${file} text)
    # A browser has no use for the type annotations.
  string(REGEX REPLACE "/\\*\\*[^*]*(\\*[^/][^*]*)*\\*/" "" text "${text}")
  string(APPEND SCRIPT "${text}")
endforeach()
configure_file(page.html ${OUTPUT}.html @ONLY)
file(READ ${OUTPUT}.html hex HEX)
string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${hex}")
file(WRITE ${OUTPUT} "${bytes}")
