"""`validate`: whether two backends agree."""
