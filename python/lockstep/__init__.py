"""Lockstep's Python side."""
