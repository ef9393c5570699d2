//! An image as a full reference, and as a package URL.

use std::fmt::Display;

use kollect_extract::Image;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What a package URL encodes: all but letters, digits, its punctuation and the colon.
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');

/// An image with its defaults filled in and with the digest that runs, so that all spellings of it
/// are one. One that is no valid reference stays as it is.
pub fn in_full(written: &str, digest: Option<&str>) -> String {
    let Some(image) = Image::parse(written) else { return written.to_owned() };
    let tagged = name(&image) + &prefixed(":", image.tag);
    let with = |digest| tagged.clone() + &prefixed("@", digest);
    // A profile of one's own may store anything as the digest.
    let full = Some(with(digest.or(image.digest))).filter(|it| Image::parse(it).is_some());
    full.unwrap_or_else(|| with(image.digest))
}

/// The registry and the repository.
pub fn name(Image { registry, repository, .. }: &Image<'_>) -> String {
    if registry.is_empty() { repository.clone() } else { format!("{registry}/{repository}") }
}

/// The canonical package URL, of the type `oci`.
pub fn package_url(image: &Image<'_>) -> String {
    let last = image.repository.rsplit('/').next().unwrap_or_default();
    let (version, tag) = (prefixed("@", image.digest), prefixed("&tag=", image.tag));
    format!("pkg:oci/{last}{version}?repository_url={}{tag}", encoded(&name(image)))
}

/// Any text as one segment, without a `/`.
pub fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, ENCODED)
}

/// A text that may be empty, as a name that is not.
pub fn or_quotes(text: &str) -> &str {
    if text.trim().is_empty() { "\"\"" } else { text }
}

fn prefixed(prefix: &str, text: Option<&str>) -> String {
    text.map(|text| [prefix, text].concat()).unwrap_or_default()
}
