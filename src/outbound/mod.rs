//! The one HTTP client. It calls only permitted addresses, follows no redirect, and bounds time and reply size.

mod addresses;

use std::{
    error::Error,
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use addresses::Network;
use addresses::{Allowed, permits};
use chrono::{DateTime, Utc};
use reqwest::{
    Client, Request, StatusCode,
    dns::{Name, Resolve, Resolving},
    header::{HeaderMap, RETRY_AFTER},
    redirect,
};
use url::{Host, Url};

use crate::secrets::redact;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MAX_URL_CHARS: usize = 2000;
const EXCERPT_CHARS: usize = 300;

#[derive(Clone)]
pub struct Outbound(Arc<Clients>);

/// One client for each reach, so that a pooled connection is never lent to a call that could not have made it.
struct Clients {
    network: Network,
    public: OnceLock<reqwest::Result<Client>>,
    with_allow_list: OnceLock<reqwest::Result<Client>>,
}

/// Who named the target.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// The operator, in YAML.
    Declared,
    /// This organization, through the API.
    Of(&'a str),
}

/// No message holds the URL, whose path or query may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// Trying again does not help.
    #[error("{0} is not a public address, and `network.allow` does not open it to this caller")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The body went on past the caller's bound, and only its start is here.
    pub is_cut: bool,
}

/// An `http` or `https` URL with no password in it.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("not a URL such as https://example.com/path: {error}"))?;
    match url.scheme() {
        _ if url.as_str().len() > MAX_URL_CHARS => Err(format!("a URL has up to {MAX_URL_CHARS} characters")),
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("a URL may not hold a user or a password".into())
        }
        "http" | "https" => Ok(url),
        _ => Err("a URL starts with http:// or https://".into()),
    }
}

impl Outbound {
    pub fn new(network: Network) -> Self {
        Self(Arc::new(Clients { network, public: OnceLock::new(), with_allow_list: OnceLock::new() }))
    }

    fn client_for(&self, reach: Reach<'_>) -> (&OnceLock<reqwest::Result<Client>>, &[Allowed]) {
        let Clients { network, public, with_allow_list } = &*self.0;
        match reach {
            Reach::Of(name) if !network.organizations.iter().any(|listed| **listed == *name) => (public, &[]),
            _ => (with_allow_list, &network.allow),
        }
    }

    /// Refuses what can be seen to be out of reach without asking DNS. Names are judged when they are called.
    pub fn check(&self, url: &Url, reach: Reach<'_>) -> Result<(), CallError> {
        let addresses: &[IpAddr] = match url.host() {
            Some(Host::Ipv4(address)) => &[address.into()],
            Some(Host::Ipv6(address)) => &[address.into()],
            Some(Host::Domain("localhost")) => {
                &[std::net::Ipv4Addr::LOCALHOST.into(), std::net::Ipv6Addr::LOCALHOST.into()]
            }
            _ => return Ok(()),
        };
        let host = url.host_str().unwrap_or_default();
        let permitted = addresses.iter().any(|&address| permits(self.client_for(reach).1, host, address));
        if permitted { Ok(()) } else { Err(CallError::Refused(host.to_owned())) }
    }

    pub async fn call(
        &self,
        mut request: Request,
        reach: Reach<'_>,
        timeout: Duration,
        max_reply_bytes: usize,
    ) -> Result<Reply, CallError> {
        self.check(request.url(), reach)?;
        let (client, allow) = self.client_for(reach);
        let client = client.get_or_init(|| build(allow)).as_ref().map_err(|error| CallError::Failed(causes(error)))?;
        *request.timeout_mut() = Some(timeout);
        let mut response = client.execute(request).await.map_err(failure)?;
        let mut body = Vec::new();
        while body.len() <= max_reply_bytes
            && let Some(chunk) = response.chunk().await.map_err(failure)?
        {
            body.extend_from_slice(&chunk);
        }
        let is_cut = body.len() > max_reply_bytes;
        body.truncate(max_reply_bytes);
        Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body, is_cut })
    }
}

fn build(allow: &[Allowed]) -> reqwest::Result<Client> {
    #[expect(deprecated, reason = "the database driver uses ring too, and a second provider is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("habilitalo/", env!("CARGO_PKG_VERSION")))
        .dns_resolver(Gatekeeper(allow.into()))
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        // A proxy would resolve names itself, out of the gatekeeper's sight.
        .no_proxy()
        .connect_timeout(CONNECT_TIMEOUT)
        .build()
}

/// Judges the very addresses that will be connected to, so a name cannot change its answer in between.
struct Gatekeeper(Arc<[Allowed]>);

impl Resolve for Gatekeeper {
    fn resolve(&self, name: Name) -> Resolving {
        let allow = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<SocketAddr> =
                found.filter(|address| permits(&allow, name.as_str(), address.ip())).collect();
            if permitted.is_empty() {
                return Err(CallError::Refused(name.as_str().to_owned()).into());
            }
            Ok(Box::new(permitted.into_iter()) as _)
        })
    }
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn causes(error: &reqwest::Error) -> String {
    chain(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn failure(error: reqwest::Error) -> CallError {
    let error = error.without_url();
    match chain(&error).find_map(|cause| cause.downcast_ref()) {
        Some(CallError::Refused(host)) => CallError::Refused(host.clone()),
        _ if error.is_timeout() => CallError::Failed("timed out waiting for the reply".into()),
        _ => CallError::Failed(causes(&error)),
    }
}

impl Reply {
    /// Whether the same request may fare better later.
    pub fn is_transient(&self) -> bool {
        self.status.is_server_error()
            || matches!(self.status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
    }

    /// In seconds or as a date, and never over an hour.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let until_date = || (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok();
        Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(MAX_RETRY_AFTER))
    }

    /// A server may echo what it was sent, so `secrets` are redacted.
    pub fn text_without<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) -> String {
        redact::without(&String::from_utf8_lossy(&self.body), secrets)
    }

    /// The start of the body, fit to store.
    pub fn excerpt<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) -> String {
        self.text_without(secrets).replace(char::is_control, " ").trim().chars().take(EXCERPT_CHARS).collect()
    }

    /// Its status and excerpt, as the error of a call.
    pub fn complaint<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) -> String {
        format!("HTTP {}: {}", self.status, self.excerpt(secrets)).trim_end_matches([':', ' ']).to_owned()
    }
}
