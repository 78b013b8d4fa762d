"""Occupation coding: taxonomies, crosswalks, and models that turn a job title into a code."""
