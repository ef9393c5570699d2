//! UIDs for objects that have none.

use sha2::{Digest, Sha256};

/// A UUID (version 8) that depends only on an object's identity, with `""` for the core group and
/// for no namespace. Rows are keyed by it, so the recipe must never change.
pub fn stable_uid(group: &str, kind: &str, namespace: &str, name: &str) -> String {
    let mut hasher = Sha256::new();
    for part in [group, kind, namespace, name] {
        hasher.update(part);
        hasher.update([0]);
    }
    let mut bytes = hasher.finalize();
    bytes[6] = bytes[6] & 0x0f | 0x80;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex::encode(&bytes[range])).join("-")
}

#[cfg(test)]
mod tests {
    use super::stable_uid;

    #[test]
    fn an_object_keeps_its_uid_across_releases() {
        assert_eq!(
            stable_uid("apps", "Deployment", "shop", "web"),
            "8d5527b5-1142-8e85-98e0-64d2b3ecd3ee"
        );
    }

    #[test]
    fn the_boundary_between_namespace_and_name_counts() {
        assert_ne!(stable_uid("", "Pod", "a", "bc"), stable_uid("", "Pod", "ab", "c"));
    }
}
