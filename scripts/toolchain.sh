# Sourced in the checkout's root. Sets `toolchain` to CMake's definitions for $compiler.
# Relative paths let checkouts in different places share one ccache.
launcher="env;CCACHE_BASEDIR=$PWD;CCACHE_NOHASHDIR=1;CCACHE_PCH_EXTSUM=1"
launcher+=";CCACHE_SLOPPINESS=pch_defines,time_macros;ccache"
toolchain=("CMAKE_CXX_COMPILER=$compiler" "CMAKE_CXX_COMPILER_LAUNCHER=$launcher")
[[ $compiler != clang++-19 ]] || toolchain+=(CMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld-19)
