pkgconfig_DATA = pkgconfig/singa.pc pkgconfig/singa-core.pc pkgconfig/singa-plugin.pc
if OPENCL
pkgconfig_DATA += pkgconfig/singa-prim.pc
endif
EXTRA_DIST += $(sort $(pkgconfig_DATA:=.in) pkgconfig/singa-prim.pc.in)
CLEANFILES += $(pkgconfig_DATA)

# Every path is relative to the file itself, so that an install can be moved.
$(pkgconfig_DATA): %: %.in Makefile
	@$(MKDIR_P) pkgconfig
	$(AM_V_GEN)$(SED) \
		-e 's|[@]prefix@|$(call relative_path,$(pkgconfigdir),$(prefix))|' \
		-e 's|[@]libdir@|$(call relative_path,$(prefix),$(libdir))|' \
		-e 's|[@]includedir@|$(call relative_path,$(prefix),$(includedir))|' \
		-e 's|[@]opencl_cflags@|$(filter-out -DCL_TARGET%,$(OPENCL_CFLAGS))|' \
		-e 's|[@]opencl_libs@|$(OPENCL_LIBS)|' \
		-e 's|[@]version@|$(VERSION)|' $< >$@
