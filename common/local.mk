# Code that the parts above the core share. Each links a hidden copy, so nothing here is exported.
noinst_LTLIBRARIES += common/libcommon.la
common_libcommon_la_SOURCES = \
	common/json_document.c \
	common/json_read.c \
	common/json_text.h \
	common/json_write.c \
	common/utf8.c \
	common/utf8.h
common_libcommon_la_CPPFLAGS = $(CORE_INCLUDES) $(JANSSON_CFLAGS)
