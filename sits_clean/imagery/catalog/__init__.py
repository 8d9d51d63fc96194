"""From paths to a list of images: which layers hold each date, and what their providers state about them."""
