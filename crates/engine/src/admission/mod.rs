//! What the admission webhook asks about one resource.

mod review;
mod rights;

pub use rights::Lists;
