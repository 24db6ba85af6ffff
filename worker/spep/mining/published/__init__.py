"""The methods of the two papers. They count as the default table does, and keep other books."""
