"""Tables as files: listing them, reading them as Spark does, and copying them into Delta."""
