"""Other libraries' ways of saying where sequences start. Each library is imported only when it is used."""
