"""Policies and variants side by side."""
