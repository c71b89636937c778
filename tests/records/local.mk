# Tests of io/records.
