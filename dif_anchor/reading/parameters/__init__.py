"""Tables of item parameters, tidy or as other programs write them, into one `Parameters`."""
