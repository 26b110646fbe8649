"""Scoring segments against the truth."""
