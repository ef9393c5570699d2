//! Turns one Kubernetes object into attributes, with no I/O.
//!
//! A profile is compiled once into an [`Extractor`], which knows the [`Fields`] that it reads.
//! Each object is decoded with those fields, wrapped in a [`Subject`] (where the Secret guard
//! applies), scrubbed, and extracted straight into canonical JSON.
//!
//! Two guarantees hold throughout. Decoding more fields than an expression reads never changes
//! its result. No error text quotes the object.

mod attribute;
mod canonical;
mod decode;
mod duration;
mod error;
mod export;
mod expr;
mod extractor;
mod fields;
mod helm;
mod image;
mod jsonpath;
mod limits;
mod number;
mod path;
mod predicate;
mod prune;
mod scrub;
mod spec;
mod subject;
mod team;
mod views;
mod workload;

pub use canonical::{write_canonical, write_canonical_str};
pub use decode::DecodeError;
pub use duration::parse_go_duration;
pub use error::{CompileError, EvalError, ExtractError, Finding};
pub use extractor::{Extracted, Extractor};
pub use fields::Fields;
pub use image::Image;
pub use limits::json_depth;
pub use path::Path;
pub use predicate::Predicate;
pub use scrub::{redaction_marker, scrub_stored};
pub use spec::{AttributeSpec, ExtractorSpec, Include, ResourceExport};
pub use subject::{SecretAccess, Subject};
