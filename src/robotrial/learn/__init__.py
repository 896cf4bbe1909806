"""Baseline policies learned from demonstrations."""
