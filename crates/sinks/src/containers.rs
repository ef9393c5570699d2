//! How questions about images read the rows of the preset `containers`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::filter::Filter;

/// The name of the preset, of its target, and of the attribute that lists the containers.
pub const CONTAINERS: &str = "containers";

/// The kind whose rows tell what runs, and not what is asked for.
pub const POD: &str = "Pod";

/// Which rows of the target [`CONTAINERS`] to read, and how much of each.
#[derive(Clone, Debug, Default)]
pub struct ContainerQuery {
    /// Every row that is given meets it.
    pub filter: Filter,
    /// Which versions.
    pub when: When,
    /// Lets a store skip rows. It may give others too, so the reader must judge each.
    pub search: Search,
    /// Whether each container's image is enough, which is far quicker to read.
    pub only_images: bool,
    /// Whether the labels are read.
    pub with_labels: bool,
}

/// Which versions of rows are read.
#[derive(Clone, Copy, Debug, Default)]
pub enum When {
    /// The present ones.
    #[default]
    Now,
    /// Those of a past time.
    At(Timestamp),
    /// All that began by that time, with their times. A store without history has none.
    Until(Timestamp),
}

/// The rows that a reader is looking for.
#[derive(Clone, Debug, Default)]
pub enum Search {
    /// Every row.
    #[default]
    All,
    /// Those with a repository that has this segment, or with an image that is no valid reference.
    /// Postgres has an index for it.
    Segment(String),
    /// Those of these names that are no Pods. Postgres has an index for it.
    Names(BTreeSet<String>),
    /// Those with an image that has this text in it.
    Image(String),
    /// Those with a digest that starts so, and Pods with a container whose digest is unknown.
    Digest(String),
}

/// What a [`ContainerQuery`] gives of a row. Whatever the row lacks is empty, so one that someone
/// has broken has no kind.
#[derive(Debug, Default)]
pub struct ContainerRow<'a> {
    /// The cluster label.
    pub cluster: &'a str,
    /// `namespace/name`, as the inventory is stored.
    pub inventory: &'a str,
    /// The object's namespace.
    pub namespace: &'a str,
    /// The object's kind.
    pub kind: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// Its controller, as `Kind/name`.
    pub owner: &'a str,
    /// Its team.
    pub team: &'a str,
    /// A JSON object.
    pub labels: &'a str,
    /// A JSON list of containers, in which an image may stand for its container.
    pub containers: &'a str,
    /// With [`When::Until`], when the version began, and when it ended if it has.
    pub valid: Option<(Timestamp, Option<Timestamp>)>,
}

/// Takes rows as they arrive. It is owned, since SQLite reads on a thread of its own.
pub type ContainerVisitor = Box<dyn FnMut(ContainerRow<'_>) + Send>;
