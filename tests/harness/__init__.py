"""Real brokers, proxies and processes on loopback, for the tests and the benchmarks."""
