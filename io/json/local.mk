# JSON text. libsinga-model links a hidden copy too, as Jansson's values are no part of the API.
noinst_LTLIBRARIES += io/json/libjson.la
io_json_libjson_la_SOURCES = \
	io/json/document.c \
	io/json/read.c \
	io/json/text.h \
	io/json/utf8.c \
	io/json/utf8.h \
	io/json/write.c
io_json_libjson_la_CPPFLAGS = $(CORE_INCLUDES) -I$(srcdir)/io $(JANSSON_CFLAGS)
