"""What a panel is, and which rows and columns of its tensor are shown."""
