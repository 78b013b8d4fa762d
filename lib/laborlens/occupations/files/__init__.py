"""Readers of taxonomies, indexes, answers and crosswalks, as their publishers and users save them."""
