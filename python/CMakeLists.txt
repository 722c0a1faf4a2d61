# The binary holds the whole package, to unpack for whatever Python the user names.
add_library(lockstep_python STATIC)
target_link_libraries(lockstep_python PUBLIC lockstep_program)
lockstep_embed(lockstep_python PythonPackageFiles lockstep/*.py lockstep/*/*.py lockstep/*/*/*.py
               lockstep/*/*.txt)
