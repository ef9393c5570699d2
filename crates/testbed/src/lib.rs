//! Starts real servers on loopback for tests, benchmarks and the demo.
