"""Reading a file takes three steps: decode it (formats/), give each column a role, and build the tensor."""
