"""A module for each format. Its `decode` turns a file into a `FileTable`, and gives no column a role."""
