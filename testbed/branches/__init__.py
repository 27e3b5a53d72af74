"""Runs that render a parent's shot again with other references."""
