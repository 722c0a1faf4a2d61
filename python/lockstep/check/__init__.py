"""Pairs each compiled call of a script with an eager one. docs/check.md describes it."""
