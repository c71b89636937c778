dnl What libsinga-io needs. The parts above it use Jansson too.
PKG_CHECK_MODULES([ZLIB], [zlib], [],
  [AC_MSG_ERROR([zlib is missing; on Debian and Ubuntu, install zlib1g-dev])])
PKG_CHECK_MODULES([LIBZIP], [libzip >= 1.7], [],
  [AC_MSG_ERROR([libzip 1.7 or later is missing; on Debian and Ubuntu, install libzip-dev])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13], [],
  [AC_MSG_ERROR([Jansson 2.13 or later is missing; on Debian and Ubuntu, install libjansson-dev])])

dnl SINGA_OPTIONAL(NAME, MODULE, PACKAGE): without the library, its formats say what to install.
AC_DEFUN([SINGA_OPTIONAL], [
  AC_ARG_WITH(m4_tolower([$1]), [AS_HELP_STRING([--without-]m4_tolower([$1]), [build without $2])])
  have_$1=no
  AS_IF([test "$with_]m4_tolower([$1])[" != no], [PKG_CHECK_MODULES([$1], [$2], [have_$1=yes], [:])])
  AS_IF([test "$have_$1" = yes],
        [AC_DEFINE([HAVE_$1], [1], [Define if $2 is there.])
         $1_summary=yes],
        [$1_summary="no (on Debian, install $3)"])
  AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])
])

dnl The original libjpeg, now at version 9, has libjpeg-turbo's name but not its partial decoding.
PKG_CHECK_EXISTS([libjpeg >= 8], [with_jpeg=no])
SINGA_OPTIONAL([JPEG], [libjpeg], [libjpeg-dev])
SINGA_OPTIONAL([PNG], [libpng], [libpng-dev])
SINGA_OPTIONAL([LMDB], [lmdb], [liblmdb-dev])
SINGA_OPTIONAL([UTF8PROC], [libutf8proc], [libutf8proc-dev])

SINGA_OPTIONAL([XXHASH], [libxxhash >= 0.8], [libxxhash-dev])
AS_IF([test "$have_XXHASH" = yes],
      [AC_CHECK_LIB([xxhash], [XXH3_64bits_dispatch],
         [AC_CHECK_HEADER([xxh_x86dispatch.h],
            [AC_DEFINE([HAVE_XXHASH_DISPATCH], [1], [Define if xxHash can choose its vectors.])])],
         [], [$XXHASH_LIBS])])
SINGA_OPTIONAL([PMEM2], [libpmem2], [libpmem2-dev])
AS_IF([test "$have_LMDB $have_XXHASH" = "yes yes"],
      [AC_DEFINE([HAVE_POOL], [1], [Define if the pool is built.])
       POOL_summary=yes],
      [POOL_summary="no (on Debian, install liblmdb-dev and libxxhash-dev)"])
AM_CONDITIONAL([HAVE_POOL], [test "$POOL_summary" = yes])

dnl MPI_CFLAGS and MPI_LIBS choose another MPI.
SINGA_OPTIONAL([MPI], [ompi-c], [libopenmpi-dev])

dnl The library is of no use without its compiler.
AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [with_protobuf=no])
SINGA_OPTIONAL([PROTOBUF], [libprotobuf-c], [libprotobuf-c-dev and protobuf-c-compiler])
