dnl What the cuda plugin needs: the toolkit's headers, and optionally cuDNN's, NCCL's and nvcc.
dnl Sets the conditionals HAVE_CUDA, HAVE_CUDNN, HAVE_NCCL and HAVE_CUB, and
dnl CUDA_CPPFLAGS and CUDA_LIBDIR.

SINGA_OWN_BACKEND([cuda], [the CUDA toolkit])

AC_ARG_WITH([cuda],
            [AS_HELP_STRING([--with-cuda@<:@=PREFIX@:>@],
                            [build the cuda plugin, with the toolkit in PREFIX @<:@if found@:>@])],
            [], [with_cuda=auto])
AC_ARG_WITH([cub],
            [AS_HELP_STRING([--with-cub@<:@=ARCHITECTURES@:>@],
                            [compile CUB's kernels for these GPUs, oldest first, and as PTX
                             @<:@"80 90", if nvcc works and no sanitizer is on@:>@])],
            [], [with_cub=auto])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [flags for the CUDA compiler])

AS_CASE([$with_cuda],
        [no], [cuda_prefixes=],
        [yes|auto], [cuda_prefixes="$CUDA_HOME $CUDA_PATH /usr/local/cuda /opt/cuda /usr"],
        [cuda_prefixes=$with_cuda])
AC_MSG_CHECKING([for the CUDA toolkit])
cuda_prefix=
for singa_folder in $cuda_prefixes; do
    AS_IF([test -f "$singa_folder/include/cuda.h"], [cuda_prefix=$singa_folder; break])
done
AC_MSG_RESULT([${cuda_prefix:-no}])

have_cuda=no
have_cudnn=no
have_nccl=no
have_cub=no
CUDA_CPPFLAGS=
CUDA_LIBDIR=
AS_IF([test -n "$cuda_prefix"], [
    dnl Naming /usr/include would break the compiler's own order of search.
    AS_IF([test "$cuda_prefix" != /usr], [CUDA_CPPFLAGS="-isystem $cuda_prefix/include"])
    CUDA_LIBDIR=$cuda_prefix/lib64
    AS_IF([test ! -d "$CUDA_LIBDIR"], [CUDA_LIBDIR=$cuda_prefix/lib])

    singa_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    AC_MSG_CHECKING([for the headers of CUDA 12.4 or later, with cuBLASLt and NVRTC])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <cuda.h>
                                         #include <cublasLt.h>
                                         #include <nvrtc.h>]],
                                       [[_Static_assert(CUDA_VERSION >= 12040, "too old");]])],
                      [have_cuda=yes])
    AC_MSG_RESULT([$have_cuda])
    AC_MSG_CHECKING([for the headers of cuDNN 9])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <cudnn_graph.h>]],
                                       [[_Static_assert(CUDNN_MAJOR == 9, "another version");]])],
                      [have_cudnn=$have_cuda])
    AC_MSG_RESULT([$have_cudnn])
    AC_MSG_CHECKING([for the header of NCCL 2.14 or later])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <nccl.h>]],
                                       [[_Static_assert(NCCL_VERSION_CODE >= 21400, "too old");]])],
                      [have_nccl=$have_cuda])
    AC_MSG_RESULT([$have_nccl])
    CPPFLAGS=$singa_saved_CPPFLAGS])
AS_IF([test "$have_cuda" = no && test "$with_cuda" != no && test "$with_cuda" != auto],
      [AC_MSG_ERROR([no CUDA toolkit of version 12.4 or later, with cuBLASLt and NVRTC, is in: $cuda_prefixes])])

dnl CUB is slow to compile, and a sanitizer would see none of its code.
cub_architectures="80 90"
cub_absence="nvcc does not work"
AS_CASE(["$with_cub $CFLAGS"],
        [no\ *], [cub_architectures= cub_absence="not asked for"],
        [auto\ *-fsanitize=*], [cub_architectures= cub_absence="a sanitizer is on"],
        [auto\ *|yes\ *], [],
        [cub_architectures=`echo "$with_cub" | tr , ' '`])
CUB_ARCHITECTURE_FLAGS=
AS_IF([test "$have_cuda" = yes && test -n "$cub_architectures"], [
    dnl One PTX serves them all, since making it is most of the cost of compiling.
    singa_oldest=compute_${cub_architectures%% *}
    CUB_ARCHITECTURE_FLAGS="-arch=$singa_oldest -code=$singa_oldest"
    for singa_number in $cub_architectures; do
        AS_VAR_APPEND([CUB_ARCHITECTURE_FLAGS], [",sm_$singa_number"])
    done
    AC_PATH_PROG([NVCC], [nvcc], [false], [$cuda_prefix/bin$PATH_SEPARATOR$PATH])
    AC_MSG_CHECKING([whether $NVCC finds CUB and targets $cub_architectures])
    echo '#include <cub/version.cuh>' >conftest.cu
    AS_IF([$NVCC $NVCCFLAGS $CUB_ARCHITECTURE_FLAGS -E conftest.cu >/dev/null 2>&AS_MESSAGE_LOG_FD],
          [have_cub=yes])
    rm -f conftest.cu
    AC_MSG_RESULT([$have_cub])])
AS_IF([test "$have_cub" = no && test "$with_cub" != no && test "$with_cub" != auto],
      [AC_MSG_ERROR([CUB needs the CUDA toolkit and an nvcc that targets $cub_architectures; see config.log])])

AS_IF([test "$have_cudnn" = yes], [AC_DEFINE([HAVE_CUDNN], [1], [Whether cuDNN's headers are there.])])
AS_IF([test "$have_nccl" = yes], [AC_DEFINE([HAVE_NCCL], [1], [Whether NCCL's header is there.])])
AS_IF([test "$have_cub" = yes], [AC_DEFINE([HAVE_CUB], [1], [Whether CUB's kernels are built.])])
AC_SUBST([CUDA_INCLUDEDIR], [$cuda_prefix/include])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBDIR])
AC_SUBST([CUB_ARCHITECTURE_FLAGS])
AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
AM_CONDITIONAL([HAVE_CUDNN], [test "$have_cudnn" = yes])
AM_CONDITIONAL([HAVE_NCCL], [test "$have_nccl" = yes])
AM_CONDITIONAL([HAVE_CUB], [test "$have_cub" = yes])

cudnn_summary="no cuDNN (its version 9 headers were not found)"
AS_IF([test "$have_cudnn" = yes], [cudnn_summary=cuDNN])
nccl_summary="no NCCL (its header, 2.14 or later, was not found)"
AS_IF([test "$have_nccl" = yes], [nccl_summary=NCCL])
cub_summary="no CUB ($cub_absence)"
AS_IF([test "$have_cub" = yes], [cub_summary="CUB for $cub_architectures"])
AS_IF([test "$have_cuda" = yes], [cuda_summary="yes, from $cuda_prefix; $cudnn_summary; $nccl_summary; $cub_summary"],
      [test "$with_cuda" = no], [cuda_summary=no],
      [cuda_summary="no (name a CUDA toolkit, 12.4 or later, with --with-cuda=PREFIX)"])
