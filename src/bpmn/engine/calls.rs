//! What a service task sends, and what its answer does. Values stay values, in a path and in JSON.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::{IncidentCode, Phase, Refusal, Run, TokenId, Trouble};
use crate::bpmn::{
    Context, Template, Value, Variables,
    expression::Piece,
    model::{Body, Call, Kind},
};

const MAX_PATH_BYTES: usize = 2000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Rendered once, so that every attempt sends the same bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Below the destination's own, with any query.
    pub path: String,
    pub body: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Success(Value),
    /// A business error, which a boundary event may catch.
    Error {
        code: String,
        detail: String,
    },
}

/// Judged as decoded, since a gateway may decode `%2F` before it resolves `..`.
pub fn check_path(path: &str) -> Result<(), String> {
    let decoded = percent_decode_str(path.split('?').next().unwrap_or_default()).decode_utf8_lossy();
    let climbs = decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")));
    Err(match () {
        () if climbs => "a path may not have `.` or `..` as a segment".into(),
        () if !path.is_empty() && !path.starts_with(['/', '?']) || path.starts_with("//") => {
            "a path begins with one `/`, written in the model, and is taken below the destination's URL".into()
        }
        () if path.contains(|c: char| c.is_control() || "#\\ ".contains(c)) => {
            "a path may not hold a space, `#` or `\\`".into()
        }
        () if path.len() > MAX_PATH_BYTES => format!("a path has up to {MAX_PATH_BYTES} bytes"),
        () => return Ok(()),
    })
}

fn path(template: &Template, context: &Context<'_>) -> Result<String, String> {
    let mut in_query = false;
    let path = template.render(context, |piece| match piece {
        Piece::Text(text) => {
            in_query |= text.contains('?');
            Ok(text.to_owned())
        }
        // Left out, it would turn a call about one thing into a call about all.
        Piece::Value { source, value } if *value == Value::Null || !in_query && value.to_string().is_empty() => {
            Err(format!("{source} has no value, and the path needs one"))
        }
        Piece::Value { value, .. } => Ok(utf8_percent_encode(&value.to_string(), RESERVED).to_string()),
    })?;
    check_path(&path).map(|()| path)
}

fn json(template: &Template, context: &Context<'_>) -> Result<String, String> {
    let (mut in_string, mut escaped) = (false, false);
    let text = template.render(context, |piece| match piece {
        Piece::Text(text) => {
            for byte in text.bytes() {
                in_string ^= byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
            }
            Ok(text.to_owned())
        }
        Piece::Value { value, .. } if in_string => {
            let quoted = Value::Text(value.to_string()).to_json();
            Ok(quoted[1..quoted.len() - 1].to_owned())
        }
        Piece::Value { value, .. } => Ok(value.to_json()),
    })?;
    serde_json::from_str::<serde::de::IgnoredAny>(&text).map_err(|error| format!("the body is not JSON: {error}"))?;
    Ok(text)
}

fn evaluate_all(fields: &[(String, Template)], context: &Context<'_>) -> Result<Variables, String> {
    let mut bytes = 0;
    let evaluate = |(name, template): &(String, Template)| {
        let value = template.value(context)?;
        bytes += value.bytes();
        super::inputs::check_size(bytes).map(|()| (name.clone(), value))
    };
    fields.iter().map(evaluate).collect()
}

impl Run<'_> {
    pub(super) fn request(&self, id: TokenId, call: &Call) -> Result<Request, Trouble> {
        let context = self.context(id);
        let body = match &call.body {
            Body::None => None,
            Body::Members(members) => Some(Value::Map(evaluate_all(members, &context)?).to_json()),
            Body::Json(template) => Some(json(template, &context)?),
        };
        self.make_room_for_bytes(body.as_ref().map_or(0, String::len))?;
        Ok(Request { path: path(&call.path, &context)?, body })
    }

    pub(super) fn take_answer(&mut self, id: TokenId, answer: Answer) -> Result<(), Refusal> {
        let Some(Phase::Calling(_)) = self.state.phase(id) else { return Err(Refusal::NotWaiting) };
        let taken = match answer {
            Answer::Success(response) => self.take_outputs(id, response),
            Answer::Error { code, detail } => self.throw(id, Some(&code), Some(detail)),
        };
        taken.unwrap_or_else(|trouble| self.raise(id, trouble));
        Ok(())
    }

    fn take_outputs(&mut self, id: TokenId, response: Value) -> Result<(), Trouble> {
        let Kind::Call(call) = &self.node(id).kind else { return Ok(()) };
        let (reply, mut context) = (Variables::from([("response".to_owned(), response)]), self.context(id));
        context.scopes.insert(0, &reply);
        let outputs = evaluate_all(&call.outputs, &context)?;
        self.check_total_size(&outputs).map_err(|message| Trouble(IncidentCode::Limit, message))?;
        self.set(Some(id), outputs);
        self.turn(id, Phase::Leaving);
        Ok(())
    }
}
