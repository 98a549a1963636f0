//! Signing in and out, and admitting each request to a page.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, Request, State},
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use percent_encoding::percent_decode_str;

use super::{
    form::{Fields, Form},
    frame,
    locale::Locale,
    visit::{ALL, Details, Visit},
};
use crate::{
    access::{
        audit::Door,
        keys::{self, Presented},
        sessions::LIFETIME_HOURS,
    },
    api::{
        Api,
        body::Unauthenticated,
        error::{ApiError, ApiResult, ProblemDocument},
        trace::Trace,
    },
    operations::{Actor, Unknown, organizations, sessions},
    problem::{forbidden, not_found},
    secrets::hmac_sha256,
};

const SESSION_COOKIE: &str = "habilitalo_session";
pub const NOTICE_COOKIE: &str = "habilitalo_notice";

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let all =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    all.filter_map(|pair| pair.trim().split_once('=')).find(|(found, _)| *found == name).map(|(_, value)| value)
}

pub fn set_cookie(name: &str, value: &str, seconds: i32, is_secure: bool) -> [(header::HeaderName, String); 1] {
    let secure = if is_secure { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{name}={value}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

/// Browsers say where a form was posted from. This covers signing in, which has no session to draw a token from.
fn check_origin(headers: &HeaderMap) -> ApiResult<()> {
    let is_ours = match (header_text(headers, "sec-fetch-site"), header_text(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == header_text(headers, "host"),
        (None, None) => true,
    };
    if is_ours { Ok(()) } else { Err(forbidden("CSRF", "the form was sent from another site").into()) }
}

/// A path of the console's own, or else its entrance. No link can use it to lead elsewhere.
fn own_path(wanted: Option<&str>) -> &str {
    wanted
        .filter(|path| path.starts_with("/console/") && path.bytes().all(|byte| byte.is_ascii_graphic()))
        .unwrap_or("/console")
}

/// `None` if there is no session that still holds.
async fn actor(api: &Api, parts: &Parts, organization: Option<String>) -> ApiResult<Option<Actor>> {
    let Some(token) = cookie(&parts.headers, SESSION_COOKIE) else { return Ok(None) };
    let trace = Trace::of(parts);
    known(&trace, sessions::resume(&api.operations, token, organization, trace.id).await)
}

fn known(trace: &Trace, identified: anyhow::Result<Actor>) -> ApiResult<Option<Actor>> {
    match identified {
        Err(error) if error.is::<Unknown>() => Ok(None),
        identified => Ok(Some(identified.inspect(|actor| trace.is_of(actor))?)),
    }
}

/// A problem, as the API would give it, becomes a page.
fn shown(response: Response, locale: Locale, visit: Option<&Visit>) -> Response {
    match response.extensions().get::<ProblemDocument>() {
        Some(problem) => (response.status(), frame::problem(locale, visit, problem)).into_response(),
        None => response,
    }
}

pub async fn enter(State(api): State<Api>, parts: Parts) -> Response {
    let locale = Locale::of(&parts.headers);
    let entered = async {
        let Some(actor) = actor(&api, &parts, None).await? else {
            return Ok(
                frame::sign_in(locale, own_path(Fields::of_query(&parts.uri).get("next")), false).into_response()
            );
        };
        let only = organizations::current(&actor).await.map_or(ALL.to_owned(), |only| only.name);
        ApiResult::Ok(Redirect::to(&format!("/console/{only}")).into_response())
    };
    shown(entered.await.into_response(), locale, None)
}

pub async fn sign_in(State(api): State<Api>, parts: Parts, request: Request) -> Response {
    let locale = Locale::of(&parts.headers);
    let signed_in = async {
        check_origin(&parts.headers)?;
        let form = Fields::parse(&Unauthenticated::from_request(request, &api).await?.0);
        let (next, sha256) = (own_path(form.get("next")), keys::digest(form.text("key")));
        let (presented, trace) = (Presented { sha256, organization: None }, Trace::of(&parts));
        let Some(actor) = known(&trace, Actor::with_key(&api.operations, presented, Door::Console, trace.id).await)?
        else {
            return Ok((StatusCode::UNAUTHORIZED, frame::sign_in(locale, next, true)).into_response());
        };
        let is_secure = ["origin", "x-forwarded-proto"]
            .iter()
            .any(|name| header_text(&parts.headers, name).is_some_and(|text| text.starts_with("https")));
        let token = sessions::open(&actor).await?;
        ApiResult::Ok(
            (set_cookie(SESSION_COOKIE, &token, LIFETIME_HOURS * 3600, is_secure), Redirect::to(next)).into_response(),
        )
    };
    shown(signed_in.await.into_response(), locale, None)
}

pub async fn sign_out(v: Visit, headers: HeaderMap, _: Form) -> ApiResult {
    sessions::close(&v.actor, cookie(&headers, SESSION_COOKIE).unwrap_or_default()).await?;
    Ok((set_cookie(SESSION_COOKIE, "", 0, false), Redirect::to("/console")).into_response())
}

pub async fn no_such_page() -> ApiError {
    not_found("there is no such page").into()
}

async fn visit(api: &Api, parts: &Parts) -> ApiResult<Option<Visit>> {
    let (path, headers) = (parts.uri.path(), &parts.headers);
    let chosen = path.split('/').nth(2).filter(|name| *name != ALL).map(str::to_owned);
    let Some(actor) = actor(api, parts, chosen).await? else { return Ok(None) };
    if parts.method == Method::POST {
        check_origin(headers)?;
        if !path.ends_with("/sign-out") {
            actor.authorize_some_action()?;
        }
    }
    let organization = match actor.scope() {
        Some(_) => Some(organizations::current(&actor).await?),
        None => None,
    };
    let came_from = header_text(headers, "referer").and_then(|url| url.find("/console/").map(|at| &url[at..]));
    Ok(Some(Visit(Arc::new(Details {
        actor,
        locale: Locale::of(headers),
        organization,
        section: path.splitn(4, '/').nth(3).unwrap_or_default().to_owned(),
        query: Fields::of_query(&parts.uri),
        came_from: own_path(came_from).to_owned(),
        csrf_token: hex::encode(hmac_sha256(
            cookie(headers, SESSION_COOKIE).unwrap_or_default().as_bytes(),
            &[b"csrf"],
        )),
        notice: cookie(headers, NOTICE_COOKIE).map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned()),
    }))))
}

pub async fn admit(State(api): State<Api>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let visit = match visit(&api, &parts).await {
        Ok(Some(visit)) => visit,
        Ok(None) => {
            let wanted = Some(parts.uri.to_string()).filter(|_| parts.method == Method::GET);
            return Redirect::to(&format!("/console{}", Fields::default().with("next", wanted.as_deref())))
                .into_response();
        }
        Err(refusal) => return shown(refusal.into_response(), Locale::of(&parts.headers), None),
    };
    let has_shown_notice = visit.notice.is_some() && parts.method == Method::GET;
    parts.extensions.insert(visit.clone());
    let response = shown(next.run(Request::from_parts(parts, body)).await, visit.locale, Some(&visit));
    (has_shown_notice.then(|| set_cookie(NOTICE_COOKIE, "", 0, false)), response).into_response()
}
