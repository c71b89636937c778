dnl What libsinga-core needs. DLPack is a header alone, and only the build reads it.
AC_CHECK_MEMBER([DLTensor.device], [],
  [AC_MSG_ERROR([DLPack's header is missing or too old; on Debian and Ubuntu, install libdlpack-dev])],
  [[#include <dlpack/dlpack.h>]])

dnl SINGA_OWN_BACKEND(NAME, NEEDS): has the loader say what to install when that backend is absent.
AC_DEFUN([SINGA_OWN_BACKEND], [m4_append([singa_own_backends], [{"$1", "$2"}], [, ])])
AC_CONFIG_COMMANDS_PRE([AC_DEFINE([OWN_BACKENDS], m4_dquote(m4_defn([singa_own_backends])),
                                  [Each of our backends, and what building it needs.])])
