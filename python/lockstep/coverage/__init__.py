"""Which parts of Inductor a program reaches, and which there are."""
