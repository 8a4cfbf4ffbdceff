"""Stories: the writer, its rules, and what it does to the tree."""
