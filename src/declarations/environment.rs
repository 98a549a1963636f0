//! `${NAME}` and `${NAME:-default}` in YAML values.
//!
//! They are replaced after parsing, so whatever a variable holds stays one value.

use serde_yaml::{Mapping, Value};

use super::Fault;

/// A value that came from the environment, and may be a secret.
pub struct Replacement {
    pub path: Vec<String>,
    pub written: String,
    pub value: String,
    /// What each of its variables stood for.
    pub variables: Vec<String>,
}

pub struct Expansion<'a> {
    pub lookup: &'a dyn Fn(&str) -> Option<String>,
    pub replacements: Vec<Replacement>,
}

impl Expansion<'_> {
    pub fn expand(&mut self, value: Value, path: &mut Vec<String>) -> Result<Value, Fault> {
        Ok(match value {
            Value::String(written) if written.contains("${") => {
                let expanded = self.expand_text(&written);
                let (value, variables) = expanded.map_err(|message| Fault { path: path.clone(), message })?;
                self.replacements.push(Replacement { path: path.clone(), written, value: value.clone(), variables });
                Value::String(value)
            }
            Value::Sequence(items) => {
                let items = items.into_iter().enumerate().map(|(at, item)| self.expand_at(at.to_string(), item, path));
                Value::Sequence(items.collect::<Result<_, _>>()?)
            }
            Value::Mapping(entries) => {
                let mut expanded = Mapping::new();
                for (key, entry) in entries {
                    // A key such as 2026 is a name like any other.
                    let key = key.as_i64().map_or(key, |number| number.to_string().into());
                    let name = key.as_str().unwrap_or_default().to_owned();
                    expanded.insert(key, self.expand_at(name, entry, path)?);
                }
                Value::Mapping(expanded)
            }
            other => other,
        })
    }

    fn expand_at(&mut self, key: String, value: Value, path: &mut Vec<String>) -> Result<Value, Fault> {
        path.push(key);
        let expanded = self.expand(value, path);
        path.pop();
        expanded
    }

    fn expand_text(&self, mut text: &str) -> Result<(String, Vec<String>), String> {
        let mut expanded = String::new();
        let mut variables = Vec::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                text = after;
                continue;
            }
            let (reference, rest) =
                after.split_once('}').ok_or("`${` is never closed; write `$${` for the text itself")?;
            let value = match reference.split_once(":-") {
                Some((name, default)) => {
                    (self.lookup)(name).filter(|value| !value.is_empty()).unwrap_or(default.into())
                }
                None => (self.lookup)(reference)
                    .ok_or_else(|| format!("the environment variable {reference} is not set"))?,
            };
            expanded.extend([before, &value]);
            variables.push(value);
            text = rest;
        }
        Ok((expanded + text, variables))
    }
}
