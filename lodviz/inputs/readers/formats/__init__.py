"""A module for each format. Its `decode` turns a file into a `Table`, and gives no column a role."""
