//! Finds objects that appear twice, and UIDs that are used twice.
//!
//! Both sort a list of digests, which takes 24 bytes for each object, and only while it runs.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use super::store::{Key, Store, StoredKind};
use crate::files::spool::Spool;
use crate::files::warnings::Warnings;
use crate::files::{FileError, Problem};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    digest: [u8; 12],
    kind: u32,
    offset: u64,
}

impl Entry {
    fn new(parts: &[&str], kind: usize, offset: u64) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part.len().to_le_bytes());
            hasher.update(part);
        }
        let mut digest = [0; 12];
        digest.copy_from_slice(&hasher.finalize()[..12]);
        Self { digest, kind: kind as u32, offset }
    }
}

/// Each entry with the next one of the same digest, in the order of the input.
fn repeats(entries: &mut [Entry]) -> Vec<(&Entry, &Entry)> {
    entries.sort_unstable();
    let neighbours = entries.iter().zip(entries.iter().skip(1));
    let mut pairs: Vec<_> = neighbours.filter(|(a, b)| a.digest == b.digest).collect();
    pairs.sort_unstable_by_key(|(_, later)| (later.kind, later.offset));
    pairs
}

/// Lets the last of an object's appearances win, as applying them in order would.
pub(super) fn supersede_repeats(
    kind: &mut StoredKind,
    spool: &mut Spool<Key>,
    warnings: &mut Warnings,
) -> Result<(), FileError> {
    let mut entries = Vec::new();
    kind.replay(spool, |offset, key, _| {
        entries.push(Entry::new(&[&key.namespace.unwrap_or_default(), &key.name], 0, offset));
        Ok(())
    })?;
    let mut superseded = HashSet::new();
    for (earlier, later) in repeats(&mut entries) {
        superseded.insert(earlier.offset);
        let (earlier, later) =
            (kind.key_at(spool, earlier.offset)?, kind.key_at(spool, later.offset)?);
        let (earlier, later) = (earlier.place(), later.place());
        warnings.push(format!("{later}: this object replaces the same one at {earlier}"));
    }
    kind.offsets.retain(|offset| !superseded.contains(offset));
    Ok(())
}

/// Fails if two different objects share a UID. Rows are keyed by it, so one would be lost.
pub(super) fn refuse_shared_uids(store: &mut Store) -> Result<(), FileError> {
    let (spool, kinds) = (&mut store.spool, Vec::from_iter(store.kinds.values()));
    let mut entries = Vec::new();
    for (index, kind) in kinds.iter().enumerate() {
        kind.replay(spool, |offset, key, _| {
            entries.extend(key.uid.map(|uid| Entry::new(&[&uid], index, offset)));
            Ok(())
        })?;
    }
    for (a, b) in repeats(&mut entries) {
        let (kind_a, kind_b) = (kinds[a.kind as usize], kinds[b.kind as usize]);
        let (a, b) = (kind_a.key_at(spool, a.offset)?, kind_b.key_at(spool, b.offset)?);
        // One object can be served by two groups, as an Event is.
        let is_same_object = kind_a.gvk.kind.eq_ignore_ascii_case(&kind_b.gvk.kind)
            && (&a.namespace, &a.name) == (&b.namespace, &b.name);
        if !is_same_object {
            return Err(Problem::SharedUid(a.place()).at(b.place()));
        }
    }
    Ok(())
}
