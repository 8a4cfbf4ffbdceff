"""Model back ends behind one streaming interface."""
