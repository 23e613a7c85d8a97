"""`compare_anchors`: the other ways of choosing anchors."""
