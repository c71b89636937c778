TESTS += tests/bundle/bundle.sh
EXTRA_DIST += tests/bundle/bundle.sh

# Packing installs, which no other test may run beside; tests/install waits for this one.
tests/bundle/bundle.log: bench/gpu/agree$(EXEEXT) bench/gpu/timed$(EXEEXT) | \
	$(filter-out tests/bundle/bundle.log tests/install/install.log,$(TEST_LOGS))
