dnl What the opencl plugin and libsinga-prim need: OpenCL's headers and its ICD loader.

SINGA_OWN_BACKEND([opencl], [ocl-icd-opencl-dev])

AC_ARG_WITH([opencl],
  [AS_HELP_STRING([--without-opencl], [build neither the opencl plugin nor libsinga-prim])])
have_opencl=no
opencl_summary="no (turned off)"
AS_IF([test "$with_opencl" != no], [
    opencl_summary="no (on Debian, install ocl-icd-opencl-dev)"
    dnl Vendors' kits have no pkg-config file.
    PKG_CHECK_MODULES([OPENCL], [OpenCL], [], [OPENCL_LIBS=-lOpenCL])
    OPENCL_CFLAGS="$OPENCL_CFLAGS -DCL_TARGET_OPENCL_VERSION=120"
    singa_saved_CPPFLAGS=$CPPFLAGS
    singa_saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $OPENCL_CFLAGS"
    LIBS="$OPENCL_LIBS $LIBS"
    AC_MSG_CHECKING([whether an OpenCL 1.2 program links])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <CL/cl.h>]], [[return clRetainDevice(0);]])],
                   [have_opencl=yes opencl_summary=yes])
    AC_MSG_RESULT([$have_opencl])
    CPPFLAGS=$singa_saved_CPPFLAGS
    LIBS=$singa_saved_LIBS])
AS_IF([test "$with_opencl" = yes && test "$have_opencl" = no],
      [AC_MSG_ERROR([OpenCL is missing; on Debian and Ubuntu, install ocl-icd-opencl-dev])])
AM_CONDITIONAL([OPENCL], [test "$have_opencl" = yes])
