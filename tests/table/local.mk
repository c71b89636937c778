# Tests of io/table.
