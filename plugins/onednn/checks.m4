dnl oneDNN is optional. It must be 2.6 or later, and built on OpenMP as the cpu plugin is.

SINGA_OWN_BACKEND([onednn], [libdnnl-dev])

dnl SINGA_CHECK_ONEDNN(NAME, PREFIX) sets NAME_CFLAGS, NAME_LIBS and singa_version, which is "no"
dnl if there is no usable library. An empty PREFIX means the compiler's own folders.
AC_DEFUN([SINGA_CHECK_ONEDNN], [
    $1_CFLAGS=
    $1_LIBS=-ldnnl
    AS_IF([test -n "$2"], [
        singa_folder=$2/lib
        test -e "$2/lib64/libdnnl.so" && singa_folder=$2/lib64
        $1_CFLAGS="-isystem $2/include"
        dnl By its path, since -L would also select any C++ or OpenMP runtime that lies beside it.
        $1_LIBS="-Wl,$singa_folder/libdnnl.so -Wl,-rpath,$singa_folder"])
    singa_saved_CFLAGS=$CFLAGS
    singa_saved_LIBS=$LIBS
    CFLAGS="$CFLAGS $$1_CFLAGS"
    LIBS="$$1_LIBS -Wl,--allow-shlib-undefined $LIBS"
    AC_MSG_CHECKING([for oneDNN 2.6 or later on OpenMP in ${singa_place}])
    singa_version=no
    AS_IF([test -n "$OPENMP_CFLAGS"], [AC_LINK_IFELSE([AC_LANG_PROGRAM([[
        #include <oneapi/dnnl/dnnl.h>
        #if DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR < 206 || DNNL_CPU_RUNTIME != DNNL_RUNTIME_OMP
        #error unusable
        #endif]], [[return !dnnl_version();]])], [
        singa_version=$(echo '#include <oneapi/dnnl/dnnl_version.h>' | $CC $CPPFLAGS $CFLAGS -E -dM - |
            $AWK '{ value@<:@$[]2@:>@ = $[]3 }
                  END { print value@<:@"DNNL_VERSION_MAJOR"@:>@ "." value@<:@"DNNL_VERSION_MINOR"@:>@ }')])])
    AC_MSG_RESULT([$singa_version])
    CFLAGS=$singa_saved_CFLAGS
    LIBS=$singa_saved_LIBS
    AC_SUBST([$1_CFLAGS])
    AC_SUBST([$1_LIBS])])

AC_ARG_WITH([onednn],
            [AS_HELP_STRING([--with-onednn@<:@=PREFIX@:>@], [build the onednn plugin (default: if found)])],
            [], [with_onednn=check])
AS_CASE([$with_onednn],
        [yes | no | check], [onednn_prefix=],
        [/*], [onednn_prefix=$with_onednn],
        [AC_MSG_ERROR([--with-onednn needs an absolute prefix, not $with_onednn])])

onednn_version=no
onednn_summary=no
AS_IF([test "$with_onednn" != no], [
    singa_place=${onednn_prefix:-the system}
    SINGA_CHECK_ONEDNN([ONEDNN], [$onednn_prefix])
    onednn_version=$singa_version
    onednn_needs="oneDNN 2.6 or later built on OpenMP, and a compiler with OpenMP"
    AS_IF([test "$onednn_version" != no],
          [onednn_summary="yes, oneDNN $onednn_version${onednn_prefix:+ in $onednn_prefix}"],
          [test "$with_onednn" = check],
          [onednn_summary="no (on Debian, install libdnnl-dev)"],
          [AC_MSG_ERROR([the onednn plugin needs $onednn_needs; $singa_place has none])])])
AM_CONDITIONAL([HAVE_ONEDNN], [test "$onednn_version" != no])

dnl The tests build the plugin a second time, against this prefix.
AC_ARG_VAR([SECOND_ONEDNN], [the prefix of another version of oneDNN, for make check to test too])
singa_version=no
AS_IF([test -n "$SECOND_ONEDNN" && test "$onednn_version" != no], [
    singa_place=$SECOND_ONEDNN
    SINGA_CHECK_ONEDNN([SECOND_ONEDNN], [$SECOND_ONEDNN])
    AS_IF([test "$singa_version" = no], [AC_MSG_WARN([SECOND_ONEDNN has no usable oneDNN])])])
AM_CONDITIONAL([HAVE_SECOND_ONEDNN], [test "$singa_version" != no])
