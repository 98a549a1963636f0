//! The request that a polled connector declares, filled in for one feed and one page.

use anyhow::Result;
use indexmap::IndexMap;
use reqwest::{Method, Request};
use serde_json::Value;

use super::{Remote, set_header};
use crate::{
    connectors::{
        Connector, credentials,
        manifest::AuthType,
        paging,
        transport::{self, Placement, as_text},
    },
    feeds::Feed,
    problem::invalid,
};

pub(super) fn build(
    remote: &Remote<'_>,
    feed: &Feed,
    declared: &transport::Request,
    parameters: IndexMap<String, Value>,
) -> Result<Request> {
    let fill = |template: &str| {
        let value_of = |scope: &str, key: &str| match scope {
            "config" => feed.config.get(key).map(as_text).ok_or_else(|| format!("the feed's config has no `{key}`")),
            _ => remote.credential(key).map(str::to_owned).map_err(|missing| missing.to_string()),
        };
        transport::fill(template, value_of).map_err(|message| invalid("INVALID_FEED", message))
    };
    let fill_all = |values: &IndexMap<String, Value>| -> Result<IndexMap<String, Value>> {
        let filled = |value: &Value| value.as_str().map_or(Ok(value.clone()), |text| fill(text).map(Value::from));
        values.iter().map(|(key, value)| Ok((key.clone(), filled(value)?))).collect()
    };
    let segments = declared.path.trim_start_matches('/').split('/').map(fill).collect::<Result<Vec<_>>>()?;
    let (mut query, mut body) = (fill_all(&declared.query)?, declared.body.as_ref().map(fill_all).transpose()?);
    body.as_mut().unwrap_or(&mut query).extend(parameters);
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let mut request = Request::new(method, remote.url(segments.iter().map(String::as_str)));
    for (key, value) in &query {
        request.url_mut().query_pairs_mut().append_pair(key, &as_text(value));
    }
    set_header(&mut request, "accept", "application/json")?;
    if let Some(body) = body {
        set_header(&mut request, "content-type", "application/json")?;
        *request.body_mut() = Some(serde_json::to_vec(&body)?.into());
    }
    for (name, value) in &declared.headers {
        set_header(&mut request, name, &fill(value)?)?;
    }
    Ok(request)
}

/// How many records the request asks for, if it says.
pub(super) fn page_size(feed: &Feed, declared: &transport::Request) -> Option<usize> {
    let mut parameters = declared.query.iter().chain(declared.body.iter().flatten());
    let (_, size) = parameters.find(|(name, _)| paging::names_a_size(name))?;
    let from_config = |_: &str, key: &str| feed.config.get(key).map(as_text).ok_or_else(String::new);
    transport::fill(&as_text(size), from_config).ok()?.parse().ok()
}

/// `token` is the access token of an `oauth2` connector.
pub(super) fn authenticate(
    request: &mut Request,
    remote: &Remote<'_>,
    connector: &dyn Connector,
    placement: &Placement,
    token: Option<&str>,
) -> Result<()> {
    let kind = connector.manifest().auth.r#type;
    if kind == AuthType::None {
        return Ok(());
    }
    let secret = token.map_or_else(|| remote.credential(credentials::main_field(connector)), Ok)?;
    match (&placement.header, placement.query.as_deref().or((kind == AuthType::LinkToken).then_some("link_token"))) {
        (Some(header), _) => set_header(request, header, &format!("{}{secret}", placement.prefix)),
        (None, None) => set_header(request, "authorization", &format!("Bearer {secret}")),
        (None, Some(parameter)) => {
            if request.url().query_pairs().all(|(key, _)| key != parameter) {
                request.url_mut().query_pairs_mut().append_pair(parameter, secret);
            }
            Ok(())
        }
    }
}
