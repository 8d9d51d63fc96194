"""Reference data: labelled polygons, points or an old map, laid on the imagery's grid."""
