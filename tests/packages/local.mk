# Outside `make check`, since they need root, a Debian mirror and three builds.
PACKAGE_TESTS = tests/packages/debs.sh tests/packages/sources.sh
EXTRA_DIST += $(PACKAGE_TESTS) tests/packages/root.sh
CLEANFILES += $(PACKAGE_TESTS:.sh=.log) $(PACKAGE_TESTS:.sh=.trs)

.PHONY: check-packages
check-packages: deb
	RELEASE=$(distdir) $(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(PACKAGE_TESTS)' \
		check_PROGRAMS= check_LTLIBRARIES= check_DATA=
