//! What every operation has in common, added to the document that the handlers generate.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use serde_json::{Value, json};
use utoipa::{OpenApi, openapi};

use super::{
    caller::ORGANIZATION_HEADER,
    error::{self, ProblemDocument},
    write::{IDEMPOTENCY_HEADER, STATE_HEADER},
};
use crate::{declarations::Moment, pipelines::runs::RunState, queue::JobState};

#[derive(OpenApi)]
#[openapi(
    info(title = "Habilitalo", description = "Bank statements to a double-entry ledger, through durable jobs."),
    components(schemas(ProblemDocument, JobState, RunState, Moment))
)]
pub struct Base;

pub fn complete(document: openapi::OpenApi) -> Result<Value> {
    let mut document = serde_json::to_value(document)?;
    document["components"]["securitySchemes"] = json!({ "key": { "type": "http", "scheme": "bearer" } });
    document["security"] = json!([{ "key": [] }]);
    let problem = |description| json!({ "description": description, "content": { error::CONTENT_TYPE: { "schema": { "$ref": "#/components/schemas/Problem" } } } });
    let header = |name, description| json!({ "name": name, "in": "header", "description": description, "schema": { "type": "string", "minLength": 1 } });
    for item in document["paths"].as_object_mut().context("the document has no paths")?.values_mut() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            describe_responses(operation);
            operation["responses"]["5XX"] = problem("The server or its database failed");
            operation["responses"]["4XX"] = problem("Refused");
            if operation.get("security").is_some() {
                operation["security"] = json!([]);
                continue;
            }
            let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
            parameters.push(header(ORGANIZATION_HEADER, "The organization that a service or operator key acts in"));
            if method == "post" {
                parameters.push(header(
                    IDEMPOTENCY_HEADER,
                    "For 7 days, the same user's same request with this key gets the first answer",
                ));
                parameters.push(header(STATE_HEADER, "Refuse the change unless its target is still in this state"));
            }
            operation["parameters"] = parameters.into();
        }
    }
    open_free_form_objects(&mut document);
    Ok(document)
}

/// OpenAPI requires a description. Where the handler gives none, the name of the status does.
fn describe_responses(operation: &mut Value) {
    for (status, response) in operation["responses"].as_object_mut().into_iter().flatten() {
        if response["description"].as_str().is_none_or(str::is_empty) {
            let name = status.parse().ok().and_then(|status: StatusCode| status.canonical_reason());
            response["description"] = name.unwrap_or(status).into();
        }
    }
}

/// Some generators take an object that names no key for one that may have none.
fn open_free_form_objects(part: &mut Value) {
    match part {
        Value::Array(items) => items.iter_mut().for_each(open_free_form_objects),
        Value::Object(members) => {
            let is_object = match members.get("type") {
                Some(Value::Array(types)) => types.iter().any(|name| name == "object"),
                name => name.is_some_and(|name| name == "object"),
            };
            if is_object && !members.contains_key("properties") {
                members.entry("additionalProperties").or_insert(true.into());
            }
            members.values_mut().for_each(open_free_form_objects);
        }
        _ => {}
    }
}
