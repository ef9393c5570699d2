//! The two steps with the OpenID provider.
//!
//! Its metadata and keys are fetched anew for each code, so a rotated key or a provider that was
//! away at the start needs nothing else.

use std::error::Error;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::future::BoxFuture;
use openidconnect::core::{
    CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret,
    CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RequestTokenError, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Anyone can start to sign in, and must not flood the provider.
pub(super) const CALLS_AT_ONCE: usize = 32;
const METADATA_KEPT: Duration = Duration::from_secs(60);
/// The claims that name a person, of which the first counts.
const NAMES: [&str; 4] = ["name", "preferred_username", "email", "sub"];

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub(super) struct Provider {
    pub issuer: IssuerUrl,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub redirect: RedirectUrl,
    pub scopes: Vec<String>,
    pub groups_claim: String,
    pub http: Http,
    pub turns: Semaphore,
    /// The metadata for the first step, and when it was fetched. Anyone can ask for that step.
    pub recent: Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

/// What ties the provider's answer to the browser that asked.
#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

#[derive(Debug, Serialize, Deserialize)]
struct Claims(Value);

impl AdditionalClaims for Claims {}

impl Provider {
    /// Where to send the browser. With `again`, the provider asks who is there even if it knows.
    pub async fn begin(&self, again: bool) -> anyhow::Result<(String, Attempt)> {
        let recent = self.recent.lock().await.clone().filter(|it| it.0.elapsed() < METADATA_KEPT);
        let metadata = match recent {
            Some((_, metadata)) => metadata,
            None => self.discover().await?,
        };
        let client = self.client(&metadata);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        // Dex and Okta give groups only for this scope, and others refuse it.
        let groups =
            metadata.scopes_supported().into_iter().flatten().filter(|it| ***it == "groups");
        let mut scopes = Vec::from_iter(self.scopes.iter().cloned().map(Scope::new));
        scopes.extend(groups.filter(|it| !self.scopes.contains(it)).cloned());
        let request = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes)
            .set_pkce_challenge(challenge);
        let (url, state, nonce) =
            if again { request.add_prompt(CoreAuthPrompt::Login) } else { request }.url();
        Ok((url.into(), Attempt { state: state.into_secret(), nonce, verifier }))
    }

    /// The name and the groups of the person whom the provider gave this code.
    pub async fn finish(
        &self,
        attempt: Attempt,
        code: &str,
    ) -> anyhow::Result<(String, Vec<String>)> {
        let metadata = self.discover().await?;
        let client = self.client(&metadata);
        let exchange = client.exchange_code(AuthorizationCode::new(code.to_owned()))?;
        // The other errors may quote the response, with its tokens.
        let tokens = exchange
            .set_pkce_verifier(attempt.verifier)
            .request_async(&self.http)
            .await
            .map_err(|error| match error {
            RequestTokenError::ServerResponse(it) => {
                anyhow!("it refuses the code with {}; check the client's ID and secret", it.error())
            }
            RequestTokenError::Request(it) => anyhow!(causes(&it)),
            _ => anyhow!("its token endpoint gives no valid answer"),
        })?;
        let token = tokens.id_token().context("it gives no ID token")?;
        let verifier = client
            .id_token_verifier()
            .set_allowed_algs(metadata.id_token_signing_alg_values_supported().clone());
        let verified = token
            .claims(&verifier, &attempt.nonce)
            .map_err(|error| anyhow!("its ID token is not valid: {}", causes(&error)))?;

        // The library knows only the standard claims, so the verified token is read once more.
        let payload = BASE64_URL_SAFE_NO_PAD
            .decode(token.to_string().split('.').nth(1).unwrap_or_default())?;
        let mut claims = vec![serde_json::from_slice::<Value>(&payload)?];
        let asking =
            client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()));
        if let Some(asking) = asking.ok().filter(|_| claims[0].get(&self.groups_claim).is_none()) {
            let more = asking.request_async::<Claims, _, CoreGenderClaim>(&self.http).await;
            claims.push(serde_json::to_value(
                more.map_err(|error| anyhow!("its UserInfo endpoint: {error}"))?,
            )?);
        }
        let claim = |name: &str| claims.iter().find_map(|it| it.get(name));
        let name = NAMES.iter().find_map(|name| claim(name)?.as_str()).unwrap_or_default();
        let groups = match claim(&self.groups_claim) {
            Some(Value::Array(groups)) => {
                groups.iter().filter_map(Value::as_str).map(str::to_owned).collect()
            }
            one => Vec::from_iter(one.and_then(Value::as_str).map(str::to_owned)),
        };
        Ok((name.to_owned(), groups))
    }

    async fn discover(&self) -> anyhow::Result<CoreProviderMetadata> {
        let _turn =
            self.turns.try_acquire().context("too many people are signing in; try again")?;
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http).await;
        let metadata =
            metadata.map_err(|error| anyhow!("{}; check --oidc-issuer", causes(&error)))?;
        *self.recent.lock().await = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }

    fn client(&self, metadata: &CoreProviderMetadata) -> Client {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|it| it.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (
            ClientId::new(self.client_id.clone()),
            self.client_secret.clone().map(ClientSecret::new),
        );
        CoreClient::from_provider_metadata(metadata.clone(), id, secret)
            .set_redirect_uri(self.redirect.clone())
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
    }
}

/// The HTTP client that the library is given.
pub(super) struct Http(reqwest::Client);

impl Http {
    /// It follows no redirect, which could carry the client's secret elsewhere.
    pub fn new() -> reqwest::Result<Self> {
        let client =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        Ok(Self(client.build()?))
    }
}

impl<'a> AsyncHttpClient<'a> for Http {
    type Error = reqwest::Error;
    type Future = BoxFuture<'a, reqwest::Result<HttpResponse>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let response = self.0.execute(request.try_into()?).await?;
            let mut answer = HttpResponse::default();
            (*answer.status_mut(), *answer.headers_mut()) =
                (response.status(), response.headers().clone());
            *answer.body_mut() = response.bytes().await?.into();
            Ok(answer)
        })
    }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
