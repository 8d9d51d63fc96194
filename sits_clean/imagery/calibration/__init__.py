"""From stored to physical values: the scale, offset, fill values and mask rules of a list of images."""
