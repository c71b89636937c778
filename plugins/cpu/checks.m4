dnl What the cpu plugin needs: OpenMP, and the instruction sets that this compiler can target.

SINGA_OWN_BACKEND([cpu], [make install])

AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported],
      [AC_MSG_WARN([OpenMP was not found, so the cpu plugin will use one thread])])

dnl SINGA_CHECK_ISA(NAME, FLAGS, EXPRESSION) sets the conditional CPU_NAME and CPU_NAME_CFLAGS.
AC_DEFUN([SINGA_CHECK_ISA], [
AC_CACHE_CHECK([whether $CC can target $1], [singa_cv_isa_$1], [
    singa_cv_isa_$1=no
    singa_saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS $2"
    AS_IF([test "$host_cpu" = x86_64],
          [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <immintrin.h>]], [[(void)$3;]])],
                             [singa_cv_isa_$1=yes])])
    CFLAGS=$singa_saved_CFLAGS])
AS_IF([test "$singa_cv_isa_$1" = yes],
      [AC_DEFINE([HAVE_CPU_$1], [1], [Whether the cpu plugin has $1 kernels.])])
AM_CONDITIONAL([CPU_$1], [test "$singa_cv_isa_$1" = yes])
AC_SUBST([CPU_$1_CFLAGS], ["$2"])])

SINGA_CHECK_ISA([AVX2], [-mavx2 -mfma -mf16c], [_mm256_cvtph_ps(_mm_setzero_si128())])
SINGA_CHECK_ISA([AVX512], [-mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c],
                [_mm512_movepi32_mask(_mm512_setzero_si512())])

m4_include([plugins/cpu/product/checks.m4])
