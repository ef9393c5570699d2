//! Sign-in by OpenID Connect, and what each person may then see.

mod access;
mod cookies;
mod provider;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use axum::Router;
use axum::extract::State;
use axum::http::header::{SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use kollect_answers::store::Filter;
use openidconnect::url::{Host, Url};
use openidconnect::{IssuerUrl, RedirectUrl};
use serde::{Deserialize, Serialize};

pub use self::access::Access;
use self::cookies::Cookies;
use self::provider::{Attempt, Http, Provider};
use crate::error::{Error, Result};
use crate::query::Parameters;

const SESSION: &str = "session";
const ATTEMPT: &str = "attempt";
/// Set by signing out, so that the provider does not let the next person in as the last.
const SIGNED_OUT: &str = "signed-out";
/// Why the last attempt failed. It is no parameter, so that no link can put words on the page.
const FAILURE: &str = "failure";
const ATTEMPT_TIME: Duration = Duration::from_secs(15 * 60);
const KEY_BYTES: usize = 32;
const MOST_SIGNED_OUT: u64 = 100_000;
/// The most of a view's query that is carried through signing in, to fit a cookie.
const MOST_QUERY_BYTES: usize = 2000;

/// How people sign in.
pub struct SignInOptions {
    /// The provider's issuer URL.
    pub issuer: String,
    /// The client that is registered there.
    pub client_id: String,
    /// Its secret, unless it is a public client.
    pub client_secret: Option<String>,
    /// The scopes to ask for besides `openid`.
    pub scopes: Vec<String>,
    /// The claim that lists a person's groups.
    pub groups_claim: String,
    /// The console's address in a browser.
    pub public_url: String,
    /// What the replicas share to read each other's sessions. Without it they end with the process.
    pub session_key: Option<String>,
    /// How long a person's groups count before the provider is asked again.
    pub session_time: Duration,
    /// What each group may see.
    pub access: Access,
}

/// Lets people sign in, and tells who a request is from.
pub struct SignIn {
    provider: Provider,
    cookies: Cookies,
    access: Access,
    home: Url,
    session_time: Duration,
    /// The sessions that were ended here, whose cookies someone may have copied.
    ended: moka::sync::Cache<String, ()>,
}

#[derive(Serialize, Deserialize)]
struct Session {
    id: String,
    name: String,
    groups: BTreeSet<String>,
}

/// Someone who has signed in, and may see something.
pub(crate) struct Person {
    pub name: String,
    /// `None` if they may see everything.
    pub rules: Option<Arc<[Filter]>>,
}

impl SignIn {
    /// Checks the options. It does not reach the provider yet.
    pub fn new(options: SignInOptions) -> anyhow::Result<Self> {
        let home = safe_url(
            "--public-url",
            &format!("{}/", options.public_url.trim().trim_end_matches('/')),
        )?;
        safe_url("--oidc-issuer", &options.issuer)?;
        ensure!(
            options.session_key.as_ref().is_none_or(|key| key.len() >= KEY_BYTES),
            "KOLLECT_SESSION_KEY is shorter than {KEY_BYTES} bytes; make one with `openssl rand -hex 32`"
        );
        let session_time = options.session_time;
        ensure!(
            (1..=30 * 86_400).contains(&session_time.as_secs()),
            "--session-time must be from 1s to 30d"
        );
        let provider = Provider {
            issuer: IssuerUrl::new(options.issuer)?,
            client_id: options.client_id,
            client_secret: options.client_secret,
            redirect: RedirectUrl::from_url(home.join("auth/callback")?),
            scopes: options.scopes,
            groups_claim: options.groups_claim,
            turns: tokio::sync::Semaphore::new(provider::CALLS_AT_ONCE),
            recent: Default::default(),
            http: Http::new().context("cannot set up TLS for the provider")?,
        };
        let cookies = Cookies::new(options.session_key.as_deref(), home.scheme() == "https");
        let ended = moka::sync::Cache::builder()
            .max_capacity(MOST_SIGNED_OUT)
            .time_to_live(session_time)
            .build();
        Ok(Self { provider, cookies, access: options.access, home, session_time, ended })
    }

    /// The console's address in a browser.
    pub fn home(&self) -> &str {
        self.home.as_str()
    }

    pub(crate) fn router(self: Arc<Self>) -> Router {
        let routes =
            Router::new().route("/auth/sign-in", get(begin)).route("/auth/callback", get(finish));
        routes.route("/auth/sign-out", post(sign_out)).with_state(self)
    }

    /// Who sent a request, or the response that says why they see nothing.
    pub(crate) fn person(&self, headers: &HeaderMap) -> Result<Person> {
        let refusal = |status: StatusCode, text: String| {
            // The console reads the scheme, to offer the way in.
            let response = (status, [(WWW_AUTHENTICATE, "OpenID")], text + "\n");
            Error::Refused(Box::new(response.into_response()))
        };
        let session = self.cookies.get::<Session>(headers, SESSION);
        let session = match session.filter(|(it, _)| !self.ended.contains_key(&it.id)) {
            Some((session, true)) => session,
            session => {
                let failure =
                    self.cookies.get::<String>(headers, FAILURE).filter(|it| it.1).map(|it| it.0);
                let ended = session.map(|_| "Your session has ended.".to_owned());
                return Err(refusal(
                    StatusCode::UNAUTHORIZED,
                    failure.or(ended).unwrap_or_default(),
                ));
            }
        };
        let rules = self.access.rules(&session.groups);
        if rules.as_ref().is_some_and(|rules| rules.is_empty()) {
            let text = format!(
                "You are signed in as {}, but the access file names none of your groups. Ask whoever \
                 runs this console to add one, and sign in again.",
                session.name
            );
            return Err(refusal(StatusCode::FORBIDDEN, text));
        }
        Ok(Person { name: session.name, rules })
    }

    /// Sends the browser to a view of the console, and so never to another site.
    fn back(&self, query: &str, cookies: Vec<Option<HeaderValue>>) -> Response {
        let mut url = self.home.clone();
        url.set_query(Some(query).filter(|it| !it.is_empty()));
        redirect(url.as_str(), cookies)
    }

    fn failed(&self, query: &str, error: &anyhow::Error) -> Response {
        let cause =
            String::from_iter(error.to_string().chars().filter(|it| !it.is_control()).take(500));
        tracing::warn!("signing in failed: {cause}");
        let text = format!("Signing in failed: {cause}.");
        self.back(query, vec![self.cookies.set(FAILURE, &text, Duration::from_secs(60))])
    }
}

fn redirect(url: &str, cookies: Vec<Option<HeaderValue>>) -> Response {
    let cookies = cookies.into_iter().flatten().map(|it| (SET_COOKIE, it));
    (AppendHeaders(cookies), Redirect::to(url)).into_response()
}

/// Sends the browser to the provider. The query is that of the view to come back to.
async fn begin(State(own): State<Arc<SignIn>>, headers: HeaderMap, uri: Uri) -> Response {
    let query = uri.query().filter(|it| it.len() <= MOST_QUERY_BYTES).unwrap_or_default();
    match own.provider.begin(own.cookies.has_mark(&headers, SIGNED_OUT)).await {
        Ok((url, attempt)) => {
            redirect(&url, vec![own.cookies.set(ATTEMPT, &(attempt, query), ATTEMPT_TIME)])
        }
        Err(error) => own.failed(query, &anyhow!("the provider: {error}")),
    }
}

/// Takes the browser back from the provider.
async fn finish(State(own): State<Arc<SignIn>>, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let (parameters, cookies) = (Parameters::of(&uri)?, &own.cookies);
    let attempt = cookies.get::<(Attempt, String)>(&headers, ATTEMPT);
    let Some(((attempt, query), true)) =
        attempt.filter(|it| it.0.0.state == parameters.get("state"))
    else {
        return Ok(own.failed(
            "",
            &anyhow!("it took too long, or began in another tab or at another address; try again"),
        ));
    };
    let session = async {
        ensure!(
            parameters.get("error").is_empty(),
            "the provider says {}",
            parameters.get("error")
        );
        let id = attempt.state.clone();
        let (name, groups) = own
            .provider
            .finish(attempt, parameters.get("code"))
            .await
            .map_err(|it| anyhow!("the provider: {it}"))?;
        let session = Session { id, name, groups: own.access.known(groups) };
        cookies
            .set(SESSION, &session, own.session_time)
            .context("the access file names too many of your groups for a cookie")
    };
    Ok(match session.await {
        Ok(session) => {
            let removals = [ATTEMPT, SIGNED_OUT, FAILURE].map(|name| cookies.remove(name));
            own.back(&query, removals.into_iter().chain([Some(session)]).collect())
        }
        Err(error) => own.failed(&query, &error),
    })
}

/// Another site cannot do this for someone, since its request would lack the cookie.
async fn sign_out(State(own): State<Arc<SignIn>>, headers: HeaderMap) -> Response {
    let Some((session, _)) = own.cookies.get::<Session>(&headers, SESSION) else {
        return StatusCode::NO_CONTENT.into_response();
    };
    own.ended.insert(session.id, ());
    let cookies = [own.cookies.remove(SESSION), own.cookies.mark(SIGNED_OUT)];
    (
        StatusCode::NO_CONTENT,
        AppendHeaders(cookies.into_iter().flatten().map(|it| (SET_COOKIE, it))),
    )
        .into_response()
}

/// Reads an address to which a code or a cookie may be sent.
fn safe_url(flag: &str, text: &str) -> anyhow::Result<Url> {
    let is_local = |url: &Url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        address => address == Some(Host::Ipv6(std::net::Ipv6Addr::LOCALHOST)),
    };
    let is_safe = |url: &Url| url.scheme() == "https" || url.scheme() == "http" && is_local(url);
    let is_plain =
        |url: &Url| url.query().is_none() && url.fragment().is_none() && url.password().is_none();
    let url = Url::parse(text).ok().filter(|it| is_safe(it) && is_plain(it));
    url.with_context(|| {
        format!("{flag} must be an https:// address without a query; http:// is for localhost only")
    })
}
