# A project of your own that uses an installed singa:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/fit_line
# With singa in /usr or /usr/local, no prefix need be named.
cmake_minimum_required(VERSION 3.13)
project(fit_line LANGUAGES C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(SINGA REQUIRED IMPORTED_TARGET singa>=1.0)

add_executable(fit_line fit_line.c)
target_link_libraries(fit_line PRIVATE PkgConfig::SINGA)
