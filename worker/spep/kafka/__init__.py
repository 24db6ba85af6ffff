"""Topics, transactions, restore and the poll loop."""
