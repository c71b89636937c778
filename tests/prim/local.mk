# tests/prim
