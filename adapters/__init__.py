"""Translate platform events in and draw views out. No rules live here."""
