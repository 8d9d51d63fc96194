"""The methods of Pelletier et al. (2017), and the detectors that they compare with."""
