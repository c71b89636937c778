AC_INIT([singa], [1.0.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

m4_ifndef([LT_INIT], [m4_fatal([libtool's macros are missing; on Debian, install libtool])])
m4_ifndef([PKG_INSTALLDIR], [m4_fatal([pkg-config's macros are missing; on Debian, install pkgconf])])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AC_PROG_LN_S
AM_PROG_AR
LT_INIT([disable-static])
AM_CONDITIONAL([ONLY_SHARED], [test "$enable_static" = no && test "$GCC" = yes])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config was not found; on Debian, install pkgconf])])
PKG_INSTALLDIR
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

dnl libtool's current:revision:age, shared by the three libraries.
AC_SUBST([LIBRARY_VERSION], [1:0:0])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

dnl Before glibc 2.34 these were libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_mutex_lock], [pthread])

m4_include([libsinga-core/checks.m4])
m4_include([io/checks.m4])
m4_include([model/checks.m4])
m4_include([plugins/cpu/checks.m4])
m4_include([plugins/onednn/checks.m4])
m4_include([plugins/opencl/checks.m4])
m4_include([plugins/cuda/checks.m4])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

instruction_sets=baseline
AS_IF([test "$singa_cv_isa_AVX2" = yes], [instruction_sets="$instruction_sets, AVX2"])
AS_IF([test "$singa_cv_isa_AVX512" = yes], [instruction_sets="$instruction_sets, AVX-512"])
AS_CASE([$ac_cv_prog_c_openmp],
        [unsupported], [openmp="no, so one thread (with clang, install Debian's libomp-dev)"],
        [""], [openmp="no, so one thread"],
        [openmp=yes])
AS_IF([test "$have_openblas" = yes],
      [openblas=yes], [openblas="no (on Debian, install libopenblas-openmp-dev)"])
AS_IF([test "$silent" != yes], [cat <<END

singa $PACKAGE_VERSION

  prefix              $prefix
  compiler            $CC $CFLAGS
  warnings as errors  ${enable_werror:-no}
  JPEG images         $JPEG_summary
  PNG images          $PNG_summary
  LMDB                $LMDB_summary
  pool                $POOL_summary
  persistent memory   $PMEM2_summary
  Unicode accents     $UTF8PROC_summary
  ONNX, SINGA's files $PROTOBUF_summary
  MPI                 $MPI_summary
  cpu plugin
    instruction sets  $instruction_sets
    OpenMP            $openmp
    OpenBLAS          $openblas
  onednn plugin       $onednn_summary
  opencl plugin       $opencl_summary
  cuda plugin         $cuda_summary

END
])
