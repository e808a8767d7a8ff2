"""A sample estate that needs no server and no Java."""
