//! URLs, split as Kubernetes splits them.
//!
//! The `url` crate would normalise (it drops `:443` and adds a `/`) and refuses a bare path.

pub(in crate::expr) struct Url {
    text: String,
    pub scheme: String,
    /// With the port, without the user.
    pub host: String,
    pub path: String,
    pub query: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.split('#').next()?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, rest) = match rest.starts_with('/') {
            true => ("", rest),
            false => rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme))?,
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", if rest.starts_with('/') { rest } else { "" }),
        };
        let host = authority.rsplit('@').next()?;
        let is_escape =
            |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let is_valid = !text.contains(|c: char| c.is_ascii_control())
            && !authority.contains([' ', '\\', '^', '`', '{', '|', '}'])
            && host.starts_with('[') == host.contains(']')
            && split_port(host).1.bytes().all(|byte| byte.is_ascii_digit())
            && path.split('%').skip(1).all(is_escape);
        let [text, scheme, host, path, query] =
            [text, scheme, host, path, query].map(str::to_owned);
        is_valid.then_some(Self { text, scheme, host, path, query })
    }

    pub fn name_and_port(&self) -> (&str, &str) {
        split_port(&self.host)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}
