dnl plugins/onednn
