//! Job kinds declared with `http` in `jobs/`: each job sends its arguments to one URL.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::future::BoxFuture;
use reqwest::{
    Method, Request,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::runs;
use crate::{
    access::organizations,
    declarations::{Fault, decode, unknown},
    outbound::{self, CallError, Outbound, Reach},
    queue::{Attempt, Handler, Outcome, Placement},
    secrets::{Secret, redact},
};

const METHODS: [&str; 5] = ["POST", "PUT", "PATCH", "DELETE", "GET"];
const MAX_REPLY_BYTES: usize = 16 << 10;
/// Shorter words of a header, such as `Bearer`, are not worth hiding in an error.
const MIN_SECRET_CHARS: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
}

pub struct HttpJob {
    url: Url,
    method: Method,
    headers: HeaderMap,
    outbound: Outbound,
    names: organizations::Names,
}

impl HttpJob {
    pub fn declared(http: &Value, outbound: Outbound) -> Result<Self, Fault> {
        let declared: Declared = decode(http)?;
        let url = outbound::parse_url(&declared.url).map_err(|message| Fault::at("url", message))?;
        let named = declared.method.unwrap_or_else(|| "POST".into()).to_uppercase();
        let method = named.parse().ok().filter(|_| METHODS.contains(&named.as_str()));
        let method = method.ok_or_else(|| Fault::at("method", unknown("method", &named, METHODS)))?;
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        for (name, Secret(value)) in &declared.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) = header.ok_or_else(|| Fault::at(name, "is not a valid header").within(&["headers"]))?;
            headers.insert(name, value);
        }
        Ok(Self { url, method, headers, outbound, names: organizations::Names::default() })
    }

    async fn request(&self, attempt: &Attempt) -> Result<Request> {
        let origin = &attempt.origin;
        let mut request = Request::new(self.method.clone(), self.url.clone());
        *request.body_mut() = (self.method != Method::GET).then(|| attempt.args.clone().into());
        let headers = request.headers_mut();
        headers.clone_from(&self.headers);
        headers.insert("idempotency-key", attempt.job_id().to_string().try_into()?);
        headers.insert("traceparent", origin.traceparent().try_into()?);
        headers
            .insert("x-habilitalo-organization", self.names.of(attempt.pool(), origin.organization).await?.try_into()?);
        if let Some(step) = &origin.step
            && let Some(slot) = runs::get(attempt.pool(), None, step.run).await?.slot
        {
            headers.insert("x-habilitalo-slot", slot.format("%Y-%m-%dT%H:%M:%SZ").to_string().try_into()?);
        }
        Ok(request)
    }

    /// What a reply may echo, and must not be kept.
    fn secrets(&self, attempt: &Attempt) -> Vec<String> {
        let headers = self.headers.iter().filter(|(name, _)| *name != CONTENT_TYPE);
        let words = headers.filter_map(|(_, value)| value.to_str().ok()).flat_map(str::split_whitespace);
        let in_url = self.url.path().split('/');
        let declared = words.chain(in_url).filter(|word| word.len() >= MIN_SECRET_CHARS).map(str::to_owned);
        declared.chain(redact::tokens_of(&self.url)).chain(attempt.secrets()).collect()
    }
}

impl Handler for HttpJob {
    fn accept(&self, _: &Value) -> Result<Placement, Fault> {
        Ok(Placement::default())
    }

    fn run<'a>(&'a self, attempt: &'a Attempt) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            let request = self.request(attempt).await?;
            let reply =
                match self.outbound.call(request, Reach::Declared, attempt.policy().timeout, MAX_REPLY_BYTES).await {
                    Err(refusal @ CallError::Refused(_)) => return Ok(Outcome::Fail(refusal.to_string())),
                    called => called?,
                };
            attempt.report(&json!({ "status": reply.status.as_u16() }))?;
            if reply.status.is_success() {
                return Ok(Outcome::Done);
            }
            let error = reply.complaint(self.secrets(attempt).iter().map(String::as_str));
            Ok(if reply.is_transient() {
                Outcome::Retry { error, not_before: reply.retry_after() }
            } else {
                Outcome::Fail(error)
            })
        })
    }
}
