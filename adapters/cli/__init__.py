"""The entry point, which wires everything together."""
