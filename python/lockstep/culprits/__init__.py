"""Records which parts of a compiler act on a program, and compiles without chosen ones."""
