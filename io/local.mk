pkginclude_HEADERS += io/include/singa/io.h
