//! Finds objects that appear twice or also in an earlier reading, and UIDs that are used twice.
//!
//! Each works on digests, which take about 24 bytes for each object, and only while it runs.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use super::scopes::GroupKind;
use super::store::{Key, Store, StoredKind};
use crate::files::spool::{self, Spool};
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
        Self { digest: digest(parts), kind: kind as u32, offset }
    }
}

fn digest(parts: &[&str]) -> [u8; 12] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.len().to_le_bytes());
        hasher.update(part);
    }
    let mut digest = [0; 12];
    digest.copy_from_slice(&hasher.finalize()[..12]);
    digest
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

/// Adds each object of `earlier` whose name and UID no object of `store` has.
pub(super) fn add_missing(store: &mut Store, earlier: &mut Store) -> Result<(), FileError> {
    let digests = |kind: &GroupKind, key: &Key| {
        let namespace = key.namespace.as_deref().unwrap_or_default();
        let name = digest(&[&kind.group, &kind.kind, namespace, &key.name]);
        [Some(name), key.uid.as_deref().map(|uid| digest(&[uid]))].into_iter().flatten()
    };
    let mut present = HashSet::new();
    for (name, kind) in &store.kinds {
        kind.replay(&mut store.spool, |_, key, _| {
            present.extend(digests(name, &key));
            Ok(())
        })?;
    }
    for (name, kind) in &earlier.kinds {
        kind.replay(&mut earlier.spool, |_, key, json| {
            if digests(name, &key).any(|digest| present.contains(&digest)) {
                return Ok(());
            }
            store.push(kind.gvk.clone(), &key, &spool::parse(json)?)
        })?;
    }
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
