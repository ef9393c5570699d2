//! Takes the names out of a listing that the storage library has no path for.
//!
//! A bucket allows `//`, `..` and control characters in a name, and one such name would fail the
//! whole page. No sink can write one, so it is someone else's object.

use std::ops::Range;

use object_store::path::Path;
use quick_xml::Reader;
use quick_xml::events::Event;
use serde::Deserialize;

/// Objects and folders, as S3 and Google call them and as Azure does.
const ENTRIES: [&[u8]; 4] = [b"Contents", b"CommonPrefixes", b"Blob", b"BlobPrefix"];

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "Key", alias = "Prefix", alias = "Name")]
    name: String,
}

/// Removes the entries with odd names. A page that is not understood stays, for the library to
/// refuse.
pub(super) fn leave_out(page: Vec<u8>) -> Vec<u8> {
    let Some(odd) = odd_entries(&page).filter(|odd| !odd.is_empty()) else { return page };
    let (mut kept, mut from) = (Vec::new(), 0);
    for entry in odd {
        kept.extend_from_slice(&page[from..entry.start]);
        from = entry.end;
    }
    kept.extend_from_slice(&page[from..]);
    kept
}

fn odd_entries(page: &[u8]) -> Option<Vec<Range<usize>>> {
    // Azure sends a byte order mark, which the reader would skip without counting it.
    let text = str::from_utf8(page).ok()?.trim_start_matches('\u{feff}');
    let skipped = page.len() - text.len();
    let (mut reader, mut odd) = (Reader::from_str(text), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Start(tag) if ENTRIES.contains(&tag.local_name().as_ref()) => {
                reader.read_to_end(tag.name()).ok()?;
                let end = reader.buffer_position() as usize;
                let entry: Entry = quick_xml::de::from_str(text.get(start..end)?).ok()?;
                if Path::parse(entry.name).is_err() {
                    odd.push(skipped + start..skipped + end);
                }
            }
            Event::Eof => return Some(odd),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_entries_with_odd_names_go() {
        for (entry, name) in [
            ("Contents", "Key"),
            ("CommonPrefixes", "Prefix"),
            ("Blob", "Name"),
            ("BlobPrefix", "Name"),
        ] {
            let page = |names: &[&str]| {
                let entries = names
                    .iter()
                    .map(|it| format!("<{entry}><{name}>{it}</{name}><Size>1</Size></{entry}>"));
                format!("\u{feff}<List><Prefix>a//</Prefix>{}</List>", String::from_iter(entries))
            };
            let all = ["a//", "é&amp;b", "a/../b", "a/./", "a&#x1;b", "a&#x9;b", "z/"];
            let kept = String::from_utf8(leave_out(page(&all).into())).unwrap();
            assert_eq!(kept, page(&["é&amp;b", "z/"]));
        }
    }

    #[test]
    fn a_page_that_breaks_off_is_left_whole() {
        let page = b"<List><Contents><Key>a//b</Key></Contents><Contents><Key>a";
        assert_eq!(leave_out(page.into()), page);
    }
}
