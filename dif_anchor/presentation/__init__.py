"""What all results share in showing themselves: blocks, wording, tables and files."""
