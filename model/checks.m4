dnl What libsinga-model needs. Jansson has had json_object_update_new since 2.13.
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
