# Image codecs and transforms.
