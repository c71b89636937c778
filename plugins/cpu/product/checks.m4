dnl OpenBLAS is optional, and loaded at run time. Its flavours share a soname, so a run path
dnl pins the one found here.

AC_ARG_WITH([openblas], [AS_HELP_STRING([--without-openblas], [multiply float64 in plain loops])],
            [], [with_openblas=check])
have_openblas=no
AS_IF([test "$with_openblas" != no], [
    dnl Debian keeps the OpenMP flavour, which shares the plugin's threads, in a folder of its own.
    openblas_package=/usr/lib/$($CC -print-multiarch 2>/dev/null)/openblas-openmp/pkgconfig/openblas.pc
    test -f "$openblas_package" && test -z "$PKG_CONFIG_PATH" || openblas_package=openblas
    PKG_CHECK_MODULES([OPENBLAS], [$openblas_package], [have_openblas=yes], [:])])

AS_IF([test "$have_openblas" = yes], [
    singa_saved_LIBS=$LIBS
    LIBS="$OPENBLAS_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_CALL([], [openblas_get_parallel])], [], [have_openblas=no])
    LIBS=$singa_saved_LIBS])

AS_IF([test "$have_openblas" = yes], [
    openblas_name=libopenblas.so.0
    OPENBLAS_FILE=$($CC -print-file-name=$openblas_name)
    for flag in $OPENBLAS_LIBS; do
        AS_CASE([$flag], [-L*], [
            OPENBLAS_RUN_PATH="$OPENBLAS_RUN_PATH -Wl,-rpath,${flag@%:@-L}"
            test ! -f "${flag@%:@-L}/$openblas_name" || OPENBLAS_FILE=${flag@%:@-L}/$openblas_name])
    done
    test -f "$OPENBLAS_FILE" || have_openblas=no])

AS_IF([test "$have_openblas" = yes], [
    AC_DEFINE([HAVE_OPENBLAS], [1], [Whether the cpu plugin uses OpenBLAS.])
    AC_DEFINE_UNQUOTED([OPENBLAS_NAME], ["$openblas_name"], [The file that it loads.])
    OPENBLAS_LIBS="$OPENBLAS_LIBS $OPENBLAS_RUN_PATH"
], [
    AS_IF([test "$with_openblas" = yes], [AC_MSG_ERROR([OpenBLAS was not found])])
    OPENBLAS_CFLAGS=
    OPENBLAS_LIBS=
    OPENBLAS_FILE=
    OPENBLAS_RUN_PATH=
])
AC_SUBST([OPENBLAS_FILE])
AC_SUBST([OPENBLAS_RUN_PATH])
