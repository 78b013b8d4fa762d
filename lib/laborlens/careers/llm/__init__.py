"""Careers as text, and language models that continue them."""
