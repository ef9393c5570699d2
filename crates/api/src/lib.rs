//! The `kollect.dev/v1alpha1` resources: their types, schemas and validation. No I/O.
//!
//! A profile says what to read from one kind of object, a target says which objects, an
//! inventory sends the targets' rows to sinks, and a scope limits all of them.
//!
//! The doc comments on fields become the descriptions that `kubectl explain` shows, so they are
//! written for users and name other fields as a manifest spells them.

#[macro_use]
mod declare;

mod address;
mod cidr;
mod condition;
mod connection_test;
mod crd;
mod decode;
mod duration;
mod extraction;
mod field_error;
mod inventory;
mod inventory_status;
pub mod keys;
mod kind;
mod limits;
mod operator;
mod path_template;
mod profile;
mod reference;
mod resource;
mod schema;
mod scope;
mod selector;
mod selector_syntax;
mod sink;
mod target;
mod validate;

pub use address::{AddressPolicy, AddressRefused};
pub use cidr::{Cidr, CidrError, SharedCidrs};
pub use condition::{Condition, ConditionStatus};
pub use connection_test::{ConnectionTestSinkRef, ConnectionTestSpec, ConnectionTestStatus};
pub use crd::crds;
pub use decode::{Decoded, decode};
pub use duration::{DurationError, GoDuration};
pub use field_error::{FieldError, FieldErrorClass, Verdict};
pub use inventory::{ClusterInventorySpec, Dedupe, HttpEndpoint, InventorySpec, Oversize};
pub use inventory_status::{ClusterInventoryStatus, InventoryStatus, NamespaceShard, SinkExport};
pub use kind::{API_VERSION, GROUP, Kind, VERSION};
pub use limits::Limits;
pub use operator::OperatorSettings;
pub use path_template::{DEFAULT_PATH_TEMPLATE, PathError, PathValues, render_path};
pub use profile::{
    Attribute, ElementField, Export, ExportInclude, ExportMode, Metric, ProfileSpec, ProfileStatus,
    Prune,
};
pub use reference::{Gvk, KindRef, ProfileRef, SecretRef, SinkRef};
pub use resource::*;
pub use scope::{ClusterScopeSpec, ScopeSpec};
pub use selector::{LabelSelector, SelectorRequirement};
pub use sink::*;
pub use target::{
    ClusterTargetSpec, CoverageGap, ResourceRule, TargetCoverage, TargetSpec, TargetStatus,
    WatchMode,
};
pub use validate::label_key;
