"""A file or folder for each kind of item: its input checks, its ground metric and its default trees."""
