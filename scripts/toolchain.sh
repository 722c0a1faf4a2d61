# Sourced in the checkout's root. Sets `toolchain` to CMake's definitions for the project's compiler.
# Relative paths let checkouts in different places share one ccache.
launcher="env;CCACHE_BASEDIR=$PWD;CCACHE_NOHASHDIR=1;CCACHE_PCH_EXTSUM=1"
launcher+=";CCACHE_SLOPPINESS=pch_defines,time_macros;ccache"
toolchain=(
  CMAKE_CXX_COMPILER=clang++-19
  "CMAKE_CXX_COMPILER_LAUNCHER=$launcher"
  CMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld-19
)
