//! Errors as RFC 9457 problem documents.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    bpmn::{Finding, Findings},
    db,
    declarations::Fault,
    feeds::receiver::Unverified,
    operations::Unknown,
    problem::{Problem, ProblemKind},
};

pub const CONTENT_TYPE: &str = "application/problem+json";

pub type ApiResult<T = Response> = Result<T, ApiError>;

/// It is also among the response's extensions, for the console to show as a page.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemDocument {
    /// Always `about:blank`: `code` tells problems apart.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs.
    pub code: &'static str,
    /// For people.
    pub detail: String,
    /// With `INVALID_PROCESS`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub findings: Vec<Finding>,
}

pub enum ApiError {
    Problem(StatusCode, &'static str, String),
    Refused(Findings),
    /// Not an error, but it ends the handler like one, such as a redirection.
    Early(Box<Response>),
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self::Problem(status, code, detail.into())
    }

    pub fn malformed(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, detail)
    }
}

impl From<Fault> for ApiError {
    fn from(fault: Fault) -> Self {
        fault.into_problem("INVALID_REQUEST").into()
    }
}

impl From<sqlx::Error> for ApiError {
    fn from(error: sqlx::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        let error = match error.downcast() {
            Ok(findings) => return Self::Refused(findings),
            Err(error) => error,
        };
        if error.is::<Unverified>() || error.is::<Unknown>() {
            return Self::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", error.to_string());
        }
        if let Some(problem) = error.downcast_ref::<Problem>() {
            let status = match problem.kind {
                // It is a header that is missing.
                ProblemKind::Invalid if problem.code == "ORGANIZATION_REQUIRED" => StatusCode::BAD_REQUEST,
                ProblemKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
                ProblemKind::NotFound => StatusCode::NOT_FOUND,
                ProblemKind::Conflict => StatusCode::CONFLICT,
                ProblemKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
                ProblemKind::Forbidden => StatusCode::FORBIDDEN,
            };
            return Self::new(status, problem.code, format!("{error:#}"));
        }
        match db::sqlstate(&error).as_deref() {
            Some("22021" | "22P05") => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "INVALID_TEXT", "a text may not hold a NUL")
            }
            Some("22008" | "22009") => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "INVALID_DATE", "a date is out of range")
            }
            Some("40P01") => {
                Self::new(StatusCode::CONFLICT, "TRY_AGAIN", "it clashed with another change, and did nothing")
            }
            _ if db::is_unreachable(&error) => {
                tracing::warn!("the database is not answering: {error:#}");
                Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "DATABASE_UNAVAILABLE",
                    "the database is not answering; try again",
                )
            }
            _ => {
                tracing::error!("{error:#}");
                Self::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "INTERNAL",
                    "the server's log has the cause, under this request's trace id",
                )
            }
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (status, code, detail, findings) = match self {
            Self::Problem(status, code, detail) => (status, code, detail, Vec::new()),
            Self::Refused(found) => (StatusCode::UNPROCESSABLE_ENTITY, "INVALID_PROCESS", found.to_string(), found.0),
            Self::Early(response) => return *response,
        };
        let title = status.canonical_reason().unwrap_or_default();
        let document =
            ProblemDocument { r#type: "about:blank", title, status: status.as_u16(), code, detail, findings };
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (
            status,
            [(header::CONTENT_TYPE, CONTENT_TYPE)],
            challenge,
            axum::Extension(document.clone()),
            axum::Json(document),
        )
            .into_response()
    }
}
