dnl What libsinga-model needs. Jansson keeps an object's keys in order from 2.8 on.
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.8])
