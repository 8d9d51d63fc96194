"""From a list of images to blocks of values."""
