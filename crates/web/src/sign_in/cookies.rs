//! What the browser keeps for the server, encrypted, so that any replica can serve it.

use std::time::Duration;

use axum::http::header::COOKIE;
use axum::http::{HeaderMap, HeaderValue};
use cookie::{Cookie, CookieJar, Key, SameSite};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What browsers keep of one cookie.
const MOST_BYTES: usize = 4096;

pub(super) struct Cookies {
    key: Key,
    is_secure: bool,
}

impl Cookies {
    /// Without a `secret`, no other process can read them. One has at least 32 bytes.
    pub fn new(secret: Option<&str>, is_secure: bool) -> Self {
        Self {
            key: secret.map_or_else(Key::generate, |it| Key::derive_from(it.as_bytes())),
            is_secure,
        }
    }

    /// The value of a cookie that this server made, and whether it is still valid.
    pub fn get<T: DeserializeOwned>(&self, headers: &HeaderMap, name: &str) -> Option<(T, bool)> {
        let (mut own, jar) = (self.sent(headers, name), CookieJar::new());
        let cookie = own.find_map(|it| jar.private(&self.key).decrypt(it.into_owned()))?;
        let (until, value): (Timestamp, T) = serde_json::from_str(cookie.value()).ok()?;
        Some((value, Timestamp::now() < until))
    }

    /// The `Set-Cookie` for a value that is valid for some time, unless it is too large. The browser
    /// keeps it until it closes, so that the server can say that it has ended.
    pub fn set(
        &self,
        name: &str,
        value: &impl Serialize,
        valid_for: Duration,
    ) -> Option<HeaderValue> {
        let text =
            serde_json::to_string(&(Timestamp::now().checked_add(valid_for).ok()?, value)).ok()?;
        let mut jar = CookieJar::new();
        jar.private_mut(&self.key).add(self.cookie(name, text));
        let header = jar.delta().next()?.to_string();
        header.parse().ok().filter(|_| header.len() <= MOST_BYTES)
    }

    /// The `Set-Cookie` for a mark that outlasts the browser and the key. It has no value to protect.
    pub fn mark(&self, name: &str) -> Option<HeaderValue> {
        let mut cookie = self.cookie(name, "1".to_owned());
        cookie.make_permanent();
        cookie.to_string().parse().ok()
    }

    pub fn has_mark(&self, headers: &HeaderMap, name: &str) -> bool {
        self.sent(headers, name).next().is_some()
    }

    fn sent<'a>(
        &self,
        headers: &'a HeaderMap,
        name: &str,
    ) -> impl Iterator<Item = Cookie<'a>> + use<'a> {
        let (name, all) = (self.name(name), headers.get_all(COOKIE).iter());
        let all = all.filter_map(|header| header.to_str().ok()).flat_map(Cookie::split_parse);
        all.flatten().filter(move |it| it.name() == name)
    }

    /// The `Set-Cookie` that removes one.
    pub fn remove(&self, name: &str) -> Option<HeaderValue> {
        let mut cookie = self.cookie(name, String::new());
        cookie.make_removal();
        cookie.to_string().parse().ok()
    }

    fn cookie(&self, name: &str, value: String) -> Cookie<'static> {
        let cookie = Cookie::build((self.name(name), value)).path("/").http_only(true);
        // `Strict` would keep it from the request with which the provider sends people back.
        cookie.secure(self.is_secure).same_site(SameSite::Lax).build()
    }

    /// With the prefix, browsers let no other host set it.
    fn name(&self, name: &str) -> String {
        format!("{}kollect-{name}", if self.is_secure { "__Host-" } else { "" })
    }
}
