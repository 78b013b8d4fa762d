"""Stages chained in order. Only recipes join subjects, and only through tables."""
