"""How good a map is: on held-out parcels, and against trusted labels."""
