//! Splits a connection string, in either of libpq's forms, into its parameters.
//!
//! An error never quotes the string: once it is malformed, any part of it may be the password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// Values by libpq's keyword.
pub(super) type Parameters = BTreeMap<String, String>;

const ENCODE: &str =
    "the URL is malformed; percent-encode @ : / ? & # % and spaces in the password";
const QUOTE: &str = "expected a postgres:// URL, or keyword=value pairs with single quotes around \
                     a value that has spaces";

pub(super) fn parse(dsn: &str) -> Result<Parameters, &'static str> {
    let url = dsn.strip_prefix("postgres://").or_else(|| dsn.strip_prefix("postgresql://"));
    let (parameters, hint) = match url {
        Some(url) => (parse_url(url), ENCODE),
        None => (parse_keywords(dsn), QUOTE),
    };
    let is_sound = |(key, value): (&String, &String)| {
        !key.is_empty()
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
            && !value.contains('\0')
    };
    let mut parameters = parameters.filter(|found| found.iter().all(is_sound)).ok_or(hint)?;
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

fn parse_url(url: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = address.split_once('/').unwrap_or((address, ""));
    // A `/` or `?` in the password ends the authority early, and would make a host of the rest.
    let stray_at = |pair: &str| {
        pair.contains('@') && !["user=", "password="].iter().any(|key| pair.starts_with(key))
    };
    if !authority.contains('@') && query.split('&').any(stray_at) || database.contains('@') {
        return None;
    }
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));

    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for server in servers.split(',') {
        let (host, port) = match server.strip_prefix('[') {
            Some(bracketed) => match bracketed.split_once(']')? {
                (host, "") => (host, ""),
                (host, port) => (host, port.strip_prefix(':')?),
            },
            None => server.split_once(':').unwrap_or((server, "")),
        };
        hosts.push(host);
        ports.push(port);
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for (key, value) in parts {
        parameters.insert(key.to_owned(), decode(value)?);
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=')?;
        // Go's URL encoder writes a space as `+`, which libpq takes literally.
        let value = if key == "options" { &value.replace('+', " ") } else { value };
        parameters.insert(decode(key)?, decode(value)?);
    }
    Some(parameters)
}

fn decode(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(String::from)
}

fn parse_keywords(dsn: &str) -> Option<Parameters> {
    let mut parameters = Parameters::new();
    let mut rest = dsn.trim_start();
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=')?;
        let after = after.trim_start();
        let quoted = after.strip_prefix('\'');
        let mut characters = quoted.unwrap_or(after).chars();
        let mut value = String::new();
        loop {
            match (characters.next(), quoted.is_some()) {
                (Some('\\'), _) => value.push(characters.next()?),
                (Some('\''), true) | (None, false) => break,
                (Some(space), false) if space.is_ascii_whitespace() => break,
                (character, _) => value.push(character?),
            }
        }
        parameters.insert(key.trim_end().to_owned(), value);
        rest = characters.as_str().trim_start();
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(dsn: &str) -> String {
        let pairs = parse(dsn).unwrap().into_iter().map(|(key, value)| format!("{key}={value}"));
        pairs.collect::<Vec<_>>().join("|")
    }

    #[test]
    fn both_forms_give_the_same_parameters() {
        let expected = r"dbname=inv|host=a,::1|password=p@ s'\|port=1,2|sslmode=require|user=me";
        assert_eq!(shown("postgres://me:p@%20s'%5C@a:1,[::1]:2/inv?sslmode=require"), expected);
        assert_eq!(
            shown(r"user = me password='p@ s\'\\' host=a,::1 port=1,2 dbname=inv sslmode=require"),
            expected
        );
    }

    #[test]
    fn the_query_may_name_a_socket_and_a_user_with_an_at_sign() {
        assert_eq!(
            shown("postgresql:///inv?host=/run/pg&user=a@b"),
            "dbname=inv|host=/run/pg|user=a@b"
        );
    }

    #[test]
    fn a_password_that_lacks_its_quoting_is_not_taken_for_a_host() {
        for dsn in [
            "postgres://me:12/34@db/inv",
            "postgres://me:12?a=b@db/inv",
            "host=db password=two words",
            "host=db password='open",
            "mysql://me:secret@db/inv?a=b",
        ] {
            assert!(parse(dsn).is_err(), "{dsn}");
        }
    }
}
