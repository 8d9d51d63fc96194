"""What the columns of a profile mean: bands, dates, units, gaps and the legend."""
