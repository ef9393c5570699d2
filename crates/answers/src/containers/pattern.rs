//! What people type to name an image.

use std::fmt;
use std::str::FromStr;

use kollect_extract::Image;
use kollect_runtime::Glob;
use kollect_sinks::Search;

use super::version::{Bound, Match};
use super::workloads::Container;

const OPERATORS: [char; 4] = ['<', '>', '=', '!'];
const WILDCARDS: [char; 2] = ['*', '?'];
const ALGORITHMS: [&str; 3] = ["sha256", "sha384", "sha512"];
const LONGEST: usize = 1000;

/// A name, with a tag, versions or a digest; or a digest alone. The default matches every image.
#[derive(Clone, Default)]
pub struct ImagePattern {
    text: String,
    /// Empty if any will do.
    name: String,
    /// Matches the last segments of a registry and a repository.
    ending: Option<Glob>,
    tag: Option<Glob>,
    bounds: Vec<Bound>,
    /// How the digest starts.
    digest: Option<String>,
}

impl FromStr for ImagePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.len() > LONGEST {
            return Err(format!(
                "an image has 1 to {LONGEST} characters; leave it out to list all"
            ));
        }
        // As a container's status has it.
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        let is_digest = rest.split_once(':').is_some_and(|(it, _)| ALGORITHMS.contains(&it));
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest_start(digest)?)),
            None if is_digest => ("", Some(digest_start(rest)?)),
            None if rest.len() == 64 && rest.chars().all(|c| c.is_ascii_hexdigit()) => {
                ("", Some(digest_start(&format!("sha256:{rest}"))?))
            }
            None => (rest, None),
        };
        let (tagged, conditions) = rest.split_at(rest.find(OPERATORS).unwrap_or(rest.len()));
        let (name, tag) = split_tag(tagged.trim_end());
        let (name, mut bounds) = (name_of(name, digest.is_some())?, bounds(conditions)?);
        // A digest says which build is meant, whatever its tag is.
        let mut tag = tag.filter(|tag| !tag.is_empty() && digest.is_none());
        if let Some(bound) = tag.and_then(|tag| Bound::parse("=", tag)) {
            (tag, bounds) = (None, [bounds, vec![bound]].concat());
        }
        let glob = |text: &str| Glob::new(text).map_err(|error| error.to_string());
        let ending = (!name.is_empty()).then(|| glob(&format!("*/{name}"))).transpose()?;
        let tag = tag.map(glob).transpose()?;
        Ok(Self { text: text.to_owned(), name, ending, tag, bounds, digest })
    }
}

impl fmt::Display for ImagePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.text.is_empty() { "any image" } else { &self.text })
    }
}

impl ImagePattern {
    /// Whether it asks for a digest, which only Pods can tell in full.
    pub fn has_digest(&self) -> bool {
        self.digest.is_some()
    }

    /// Whether a database finds its rows without reading all.
    pub fn has_an_index(&self) -> bool {
        matches!(self.search(), Search::Segment(_))
    }

    pub(super) fn is_only_a_name(&self) -> bool {
        self.tag.is_none() && self.bounds.is_empty() && !self.has_digest()
    }

    /// Whether an image, as it is written, matches.
    pub fn judge_image(&self, image: &str) -> Match {
        self.judge(&Container { name: None, image: image.to_owned(), digest: None })
    }

    pub(super) fn judge(&self, container: &Container) -> Match {
        let image = Image::parse(&container.image);
        let tag = image.as_ref().and_then(|it| it.tag);
        let has_digest = |start: &String| container.digest.iter().any(|it| it.starts_with(start));
        let has_tag = |glob: &Glob| tag.map_or(Match::Unknown, |tag| glob.matches(tag).into());
        let tests = [self.has_name(&container.image), self.digest.iter().all(has_digest)];
        let tests = tests.into_iter().map(Match::from).chain(self.tag.iter().map(has_tag));
        tests.chain(self.bounds.iter().map(|it| it.judge(tag))).min().unwrap_or(Match::Yes)
    }

    /// Whether an image has the name. One such as `${REGISTRY}/nginx:${TAG}` is taken as it is written.
    pub(super) fn has_name(&self, image: &str) -> bool {
        let has_ending = |ending: &Glob| {
            let (name, _) = split_image(image);
            let full = Image::parse(name).map(|it| format!("/{}/{}", it.registry, it.repository));
            ending.matches(&full.unwrap_or_else(|| format!("/{name}")).to_ascii_lowercase())
        };
        self.ending.iter().all(has_ending)
    }

    /// The rows that a store must give.
    pub(super) fn search(&self) -> Search {
        let has_registry = self.name.split_once('/').is_some_and(|(first, _)| is_registry(first));
        let segments = self.name.split('/').skip(usize::from(has_registry));
        let last = segments.filter(|it| !it.is_empty() && !it.contains(WILDCARDS)).last();
        match (last, &self.digest) {
            (Some(segment), _) => Search::Segment(segment.to_owned()),
            (None, Some(digest)) => Search::Digest(digest.clone()),
            (None, None) => Search::All,
        }
    }

    /// The text that an image has in it if it nearly matches.
    pub(super) fn keyword(&self) -> Option<&str> {
        self.name.split(['/', '*', '?']).rfind(|it| !it.is_empty())
    }
}

/// The name in an image, valid or not, and the tag or digest that follows it.
pub fn split_image(image: &str) -> (&str, &str) {
    let (name, _) = split_tag(image.split_once('@').map_or(image, |(tagged, _)| tagged));
    (name, image.get(name.len() + 1..).unwrap_or_default())
}

fn split_tag(tagged: &str) -> (&str, Option<&str>) {
    match tagged.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (tagged, None),
    }
}

fn is_registry(segment: &str) -> bool {
    segment == "localhost" || segment.contains(['.', ':'])
}

/// Checks a name, and spells one on Docker Hub in full.
fn name_of(typed: &str, may_be_empty: bool) -> Result<String, String> {
    let name = typed.to_lowercase();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:[]*?".contains(c);
    if name.is_empty() && may_be_empty {
        return Ok(name);
    } else if name.split('/').any(str::is_empty) || !name.chars().all(is_allowed) {
        return Err(format!(
            "{typed:?} is not the name of an image; write nginx, nginx:1.25.3, 'nginx<1.27', \
             'ghcr.io/acme/*' or sha256:ab12"
        ));
    }
    let has_registry = name.split_once('/').is_some_and(|(first, _)| is_registry(first));
    let image = Image::parse(&name).filter(|it| has_registry && !it.registry.is_empty());
    Ok(image.map(|it| format!("{}/{}", it.registry, it.repository)).unwrap_or(name))
}

/// Reads a digest, which may be cut short as tables show it.
fn digest_start(typed: &str) -> Result<String, String> {
    let start = typed.trim_end_matches(['…', '.']).to_ascii_lowercase();
    let is_valid = start.split_once(':').is_some_and(|(algorithm, digits)| {
        ALGORITHMS.contains(&algorithm)
            && !digits.is_empty()
            && digits.chars().all(|c| c.is_ascii_hexdigit())
    });
    let refusal = || format!("{typed:?} is not a digest; write sha256: and its first hex digits");
    is_valid.then_some(start).ok_or_else(refusal)
}

/// Reads conditions such as `>=1.20, <1.27`.
fn bounds(conditions: &str) -> Result<Vec<Bound>, String> {
    let (mut rest, mut bounds) = (conditions, Vec::new());
    while !rest.is_empty() {
        let (operator, after) =
            rest.split_at(rest.len() - rest.trim_start_matches(OPERATORS).len());
        let version;
        (version, rest) = after.split_at(after.find(OPERATORS).unwrap_or(after.len()));
        bounds.push(Bound::parse(operator, version.trim_matches([' ', ','])).ok_or_else(|| {
            format!(
                "{conditions:?} is not a range of versions; write <, <=, =, !=, >= or > and \
                 numbers, as in 'nginx>=1.20,<1.27', or a tag after a colon"
            )
        })?);
    }
    Ok(bounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(pattern: &str, image: &str) -> Match {
        let digest = Some(format!("sha256:{}", "ab12".repeat(16)));
        let container = Container { name: None, image: image.to_owned(), digest };
        pattern.parse::<ImagePattern>().unwrap().judge(&container)
    }

    #[test]
    fn a_name_matches_whole_last_segments() {
        for (pattern, yes, no) in [
            (
                "nginx",
                "nginx bitnami/nginx:1 localhost:5000/a/nginx nginx:${TAG} ${HOST}/nginx:1",
                "nginx-exporter ingress-nginx/controller nginx/unit my-nginx ${IMAGE}",
            ),
            ("Reg.Example.com/a", "Reg.Example.com/a:1", "a"),
            (" NGINX ", "nginx", "redis"),
            ("library/nginx", "nginx mirror.io/library/nginx", "bitnami/nginx"),
            ("docker.io/nginx", "nginx index.docker.io/library/nginx", "mirror.io/library/nginx"),
            ("ghcr.io/acme/*", "ghcr.io/acme/a ghcr.io/acme/a/b:1", "ghcr.io/acme2/a acme/a"),
            ("localhost:5000/a", "localhost:5000/a:1", "localhost/a"),
            ("*nginx*", "nginx-exporter ingress-nginx/controller", "redis"),
            ("nginx:latest", "nginx nginx:latest", "nginx:1"),
            ("nginx:*-alpine", "nginx:1.25-alpine", "nginx:1.25"),
            ("nginx:1.25", "nginx:1.25.3-alpine", "nginx:1.26"),
            ("nginx >= 1.20, < 1.27", "nginx:1.20.0", "nginx:1.19 nginx:1.27 redis:1.25"),
            ("nginx:<1.27", "nginx:1.20.0", "nginx:1.27"),
            ("sha256:AB12…", "nginx redis", ""),
            ("docker-pullable://nginx:1@sha256:ab12", "nginx:2", "redis"),
            (&"ab12".repeat(16), "nginx", ""),
            ("@sha256:ab13", "", "nginx"),
        ] {
            for (images, expected) in [(yes, Match::Yes), (no, Match::No)] {
                for image in images.split_whitespace() {
                    assert_eq!(judge(pattern, image), expected, "{pattern} on {image}");
                }
            }
        }
        assert_eq!(judge("nginx<1.27", "nginx:${TAG}"), Match::Unknown);
    }

    #[test]
    fn what_is_no_image_is_refused() {
        for text in ["", "<1", "a b", "a/", "é", "a<", "a<x", "a=>1", "a<1-b", "sha256:", "a@b"] {
            assert!(text.parse::<ImagePattern>().is_err(), "{text}");
        }
    }
}
