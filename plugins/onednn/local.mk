# plugins/onednn
