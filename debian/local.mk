EXTRA_DIST += debian/changelog debian/control debian/copyright debian/rules debian/source/format \
	$(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/debian/*.install $(srcdir)/debian/*-overrides))

# From a fresh tarball, so that the source folder stays as it is.
deb: dist-gzip
	rm -rf packages
	$(MKDIR_P) packages
	tar -xzf $(distdir).tar.gz -C packages
	cd packages/$(distdir) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	rm -rf packages/$(distdir)

clean-local: clean-packages
clean-packages:
	rm -rf packages

.PHONY: clean-packages deb
