"""A file or folder for each public call, with its computation, tables, words, figures and result."""
