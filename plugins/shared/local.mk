# Inline functions for any of our plugins. A plugin links to no library of ours.
EXTRA_DIST += plugins/shared/counts.h plugins/shared/hash.h plugins/shared/operands.h
