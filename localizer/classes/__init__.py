"""Giving segments their classes."""
