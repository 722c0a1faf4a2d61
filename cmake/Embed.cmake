# Script behind lockstep_embed: writes FILES into OUTPUT as string literals. With READ_AS=HEX,
# a binary file becomes its hexadecimal digits.
string(REPLACE "|" ";" files "${FILES}")
set(source "#include \"program/embedded_file.h\"\nnamespace lockstep {\n")
string(APPEND source "std::vector<EmbeddedFile> ${FUNCTION}() {\n  return {\n")
foreach(path ${files})
  file(READ ${path} text ${READ_AS})
  string(APPEND source "    {\"${path}\", R\"lockstep_embed(${text})lockstep_embed\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}  };\n}\n}\n")
