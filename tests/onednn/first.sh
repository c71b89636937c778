#!/bin/bash
# The onednn plugin that is installed.
# shellcheck source=tests/onednn/suite.sh
. "$TOP_SRCDIR/tests/onednn/suite.sh"

run_suite "$TOP_BUILDDIR/plugins/.libs/singa-onednn.so" "the onednn plugin was not built"
