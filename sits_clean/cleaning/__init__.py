"""Finding wrong labels: arrays in, arrays out."""
