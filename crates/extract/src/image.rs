//! Image references, read as container runtimes read them.

/// The registry of a name that has none.
const DOCKER_HUB: &str = "docker.io";
const LONGEST_REPOSITORY: usize = 255;
const LONGEST_TAG: usize = 128;

/// The parts of an image reference, with the defaults filled in.
pub struct Image<'a> {
    /// A host, with its port if it has one.
    pub registry: &'a str,
    /// The path in the registry, such as `library/nginx`.
    pub repository: String,
    /// `None` only where there is a digest.
    pub tag: Option<&'a str>,
    /// Such as `sha256:…`.
    pub digest: Option<&'a str>,
}

impl<'a> Image<'a> {
    /// Reads a reference by the grammar of `distribution/reference`, which Kubernetes uses too.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (tagged, digest) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let (name, tag) = match tagged.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        };
        let is_host = |first: &str| {
            first == "localhost" || first.contains(|c: char| ".:".contains(c) || c.is_uppercase())
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some((first, path)) if is_registry(first) && is_host(first) => (first, path),
            // What looks like a host and is none, as `a_b.c`, still keeps Docker Hub from applying.
            Some((first, _)) if is_host(first) => ("", name),
            _ => (DOCKER_HUB, name),
        };
        let is_official = registry == DOCKER_HUB && !path.contains('/');
        let repository = [if is_official { "library/" } else { "" }, path].concat();
        let is_valid = !is_hex(text, 64)
            && repository.len() <= LONGEST_REPOSITORY
            && path.split('/').all(is_path_segment)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        let tag = tag.or(digest.is_none().then_some("latest"));
        is_valid.then_some(Self { registry, repository, tag, digest })
    }
}

/// Whether this is a digest of an algorithm that registries use.
pub(crate) fn is_digest(text: &str) -> bool {
    match text.split_once(':') {
        Some(("sha256", hex)) => is_hex(hex, 64),
        Some(("sha384", hex)) => is_hex(hex, 96),
        Some(("sha512", hex)) => is_hex(hex, 128),
        _ => false,
    }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && consists_of(text, |c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_registry(text: &str) -> bool {
    let has_port = |(_, port): &(&str, &str)| consists_of(port, |c| c.is_ascii_digit());
    let host = text.rsplit_once(':').filter(has_port).map_or(text, |(host, _)| host);
    let is_label = |label: &str| {
        consists_of(label, |c| c.is_ascii_alphanumeric() || c == b'-')
            && label.trim_matches('-') == label
    };
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => consists_of(address, |c| c.is_ascii_hexdigit() || c == b':'),
        None => host.split('.').all(is_label),
    }
}

/// Words in lower case, joined by `.`, by one or two `_`, or by any number of `-`.
fn is_path_segment(text: &str) -> bool {
    let is_in_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let may_join = |gap: &str| matches!(gap, "." | "_" | "__") || gap.bytes().all(|c| c == b'-');
    text.starts_with(is_in_word)
        && text.ends_with(is_in_word)
        && text.split(is_in_word).all(may_join)
}

fn is_tag(text: &str) -> bool {
    text.len() <= LONGEST_TAG
        && !text.starts_with(['.', '-'])
        && consists_of(text, |c| c.is_ascii_alphanumeric() || b"_.-".contains(&c))
}

/// Whether the text is not empty, and has only such characters.
fn consists_of(text: &str, is_allowed: impl Fn(u8) -> bool) -> bool {
    !text.is_empty() && text.bytes().all(is_allowed)
}
