//! Turns one Kubernetes object into attributes.
