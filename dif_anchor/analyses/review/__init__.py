"""`review`: every item's DIF, as a list for item writers."""
