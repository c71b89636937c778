# tests/onednn
