# Tests of checkpoints.
