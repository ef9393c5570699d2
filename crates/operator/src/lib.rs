//! Runs the pipeline from the resources in a cluster and reports on them.
