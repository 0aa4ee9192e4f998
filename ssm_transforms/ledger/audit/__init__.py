"""Stamped ledgers: writing them, anchoring them and checking them."""
