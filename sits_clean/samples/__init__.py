"""Sample tables: drawing, reading, cleaning and writing them."""
