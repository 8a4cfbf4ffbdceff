"""Work mode: the tool loop and its tools."""
