"""Groups that are known only by their item parameters: published tables, and item banks."""
