#!/bin/bash
# The onednn plugin, built against another version of oneDNN.
# shellcheck source=tests/onednn/suite.sh
. "$TOP_SRCDIR/tests/onednn/suite.sh"

run_suite "$TOP_BUILDDIR/tests/onednn/second/.libs/singa-onednn.so" \
    "SECOND_ONEDNN names no oneDNN; bootstrap check sets it if micromamba is on the PATH"
