"""Real servers for tests and benchmarks. Each module has context managers that fetch, start and stop one of them."""
