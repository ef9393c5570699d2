//! Name patterns, as kubeconfig contexts and namespaces are chosen by.

use regex::Regex;

/// A pattern in which `*` stands for any run of characters and `?` for any one, `/` included.
#[derive(Clone)]
pub struct Glob(Regex);

impl Glob {
    /// Compiles a pattern. It fails only on one that is absurdly long.
    pub fn new(pattern: &str) -> anyhow::Result<Self> {
        let expression = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
        Ok(Self(Regex::new(&format!("^(?s:{expression})$"))?))
    }

    /// Whether the whole name matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}
