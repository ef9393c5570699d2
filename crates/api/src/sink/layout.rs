//! How rows are laid out as files in a Git repository.

objects! {
    /// How rows are laid out as files.
    pub struct Layout {
        /// `document` writes one file at the sink's `pathTemplate`. `perResource` writes a file per
        /// row, and deletes it when the row goes. `split` adds an index to `perResource`.
        #[serde(default)]
        mode: LayoutMode,
        /// What a row's file holds: the whole row (`item`), only its `attributes`, or the copy of
        /// the object (`manifest`), which needs a profile with `export.mode: Resource`.
        #[serde(default)]
        content: LayoutContent,
        /// Path of each row's file. Default:
        /// `{cluster}/{sourceNamespace}/{kind}/{sourceName}{extension}`. It also takes `{group}`,
        /// `{uid}`, `{targetNamespace}`, `{targetName}`, and the inventory's `{namespace}`, `{name}`
        /// and `{generation}`. In their values, `/`, `\`, `:` and `..` become `-`.
        path_template?: String,
        /// How values are turned into file names.
        filename?: Option<LayoutFilename>,
        /// The index file of mode `split`.
        index?: Option<LayoutIndex>,
    }

    /// How values are turned into file names.
    pub struct LayoutFilename {
        /// `never` leaves `{group}` empty. With `auto` (the default) and `always` it is the object's
        /// API group.
        group_in_path?: Option<GroupInPath>,
        /// Writes `{kind}` in lower case. Default: true.
        lowercase_kind?: Option<bool>,
        /// The most bytes that one value may take in a path. A longer one is cut, and ends in a
        /// hash. Default: 63.
        #[schemars(range(min = 1))]
        max_segment_length?: Option<i32>,
    }

    /// A file that lists the files of all rows.
    pub struct LayoutIndex {
        /// Writes the index. Default: true.
        enabled?: Option<bool>,
        /// Path of the index, with the placeholders and the default of the sink's `pathTemplate`.
        path_template?: String,
    }
}

choices! {
    /// One file, or a tree.
    #[derive(Default)]
    pub enum LayoutMode {
        /// One file with every row.
        #[default]
        Document = "document",
        /// A file per row.
        PerResource = "perResource",
        /// A file per row, and an index.
        Split = "split",
    }

    /// What the file of one row holds.
    #[derive(Default)]
    pub enum LayoutContent {
        /// The whole row.
        #[default]
        Item = "item",
        /// Its attributes.
        Attributes = "attributes",
        /// The embedded copy of its object.
        Manifest = "manifest",
    }

    /// Whether `{group}` has a value in paths.
    #[derive(Default)]
    pub enum GroupInPath {
        /// It has.
        #[default]
        Auto = "auto",
        /// The same as `Auto`.
        Always = "always",
        /// It is empty.
        Never = "never",
    }
}
