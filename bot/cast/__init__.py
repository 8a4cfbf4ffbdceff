"""Characters, personas, lore and dice."""
