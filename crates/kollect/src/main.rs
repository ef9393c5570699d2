//! Kubernetes inventory operator and command line.

fn main() {}
