# Inline functions for any of our plugins. A plugin links to no library of ours.
EXTRA_DIST += plugins/common/counts.h plugins/common/hash.h plugins/common/operands.h
