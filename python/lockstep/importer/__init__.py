"""The Python half of `lockstep import`: runs a file's calls eagerly and records a program."""
