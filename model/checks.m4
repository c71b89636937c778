dnl What libsinga-model needs. Jansson has had error codes since 2.11.
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
