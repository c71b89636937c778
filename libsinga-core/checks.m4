dnl What libsinga-core needs. DLPack is a header alone, and only the build reads it.
AC_CHECK_MEMBER([DLTensor.device], [],
  [AC_MSG_ERROR([DLPack's header is missing or too old; on Debian and Ubuntu, install libdlpack-dev])],
  [[#include <dlpack/dlpack.h>]])
