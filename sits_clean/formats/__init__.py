"""Tables, vector files, dates and labels as people save and type them."""
