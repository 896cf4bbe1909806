"""One reader a format. `importers.files` lists them."""
