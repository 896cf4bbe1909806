"""A plan as a document, and as a figure."""
