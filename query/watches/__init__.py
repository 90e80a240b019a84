"""A watch is a plan that stays."""
