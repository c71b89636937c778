pkginclude_HEADERS += \
	libsinga-core/include/singa/core.h \
	libsinga-core/include/singa/extend.h \
	libsinga-core/include/singa/ops.h \
	libsinga-core/include/singa/opset.h \
	libsinga-core/include/singa/plugin.h \
	libsinga-core/include/singa/types.h
