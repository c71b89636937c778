dnl What libsinga-io needs. The parts above it use Jansson too.
PKG_CHECK_MODULES([ZLIB], [zlib], [],
  [AC_MSG_ERROR([zlib is missing; on Debian and Ubuntu, install zlib1g-dev])])
PKG_CHECK_MODULES([LIBZIP], [libzip >= 1.7], [],
  [AC_MSG_ERROR([libzip 1.7 or later is missing; on Debian and Ubuntu, install libzip-dev])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.8], [],
  [AC_MSG_ERROR([Jansson 2.8 or later is missing; on Debian and Ubuntu, install libjansson-dev])])
