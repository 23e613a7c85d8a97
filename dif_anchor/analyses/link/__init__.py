"""`link`: the sets of items that sampling error allows for, and one answer for each assumption about them."""
