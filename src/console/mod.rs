//! The web console: pages rendered on the server, from the same operations as the API.

mod door;
mod drawing;
mod form;
mod frame;
mod locale;
mod pages;
mod ui;
mod visit;
mod words;

use axum::{
    Router,
    http::{HeaderValue, Uri, header},
    middleware,
    response::{Redirect, Response},
    routing::{get, post},
};

use crate::api::Api;

const SECURITY_HEADERS: [(header::HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (header::VARY, "accept-language"),
];

pub fn pages(api: &Api) -> Router<Api> {
    let signed_in = pages::routes()
        .route("/console/{org}/sign-out", post(door::sign_out))
        .route("/console/{org}/{*unknown}", get(door::no_such_page))
        .route_layer(middleware::from_fn_with_state(api.clone(), door::admit));
    signed_in
        .route("/", get(async || Redirect::to("/console")))
        .route("/console/", get(async || Redirect::to("/console")))
        .route("/console/{org}/", get(async |uri: Uri| Redirect::to(uri.path().trim_end_matches('/'))))
        .route("/console", get(door::enter).post(door::sign_in))
        .route("/assets/{name}", get(frame::asset))
        .route_layer(middleware::map_response(secured))
}

async fn secured(mut response: Response) -> Response {
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
