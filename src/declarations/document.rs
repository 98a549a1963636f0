//! One YAML file.

use std::{fmt, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use serde_yaml::Value;

use super::{
    Fault, decode,
    environment::{Expansion, Replacement},
    locate::line_of,
};

const MAX_DOCUMENT_BYTES: u64 = 16 << 20;

#[derive(Debug, Serialize, thiserror::Error)]
pub struct Mistake {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

#[derive(Debug, Default, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Mistakes(pub Vec<Mistake>);

pub struct Document {
    pub name: String,
    text: String,
}

impl Document {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads the file `name` of a project folder, in UTF-8 or with a byte order mark.
    pub fn read(project: &Path, name: &str) -> Result<Self, Mistake> {
        let mistake = |message: String| Mistake { file: name.to_owned(), line: None, message };
        let path = project.join(name);
        if path.metadata().is_ok_and(|file| file.len() > MAX_DOCUMENT_BYTES) {
            return Err(mistake(format!("is larger than {} MiB", MAX_DOCUMENT_BYTES >> 20)));
        }
        let bytes = std::fs::read(path).map_err(|error| mistake(format!("cannot be read: {error}")))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Self::new(name, text)),
            _ => Err(mistake("is not valid UTF-8; save it again with that encoding".into())),
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        self.parse_with(&|name| std::env::var(name).ok())
    }

    /// The values that come from the environment, each with its place.
    pub fn replacements(&self) -> Result<Vec<Replacement>, Mistake> {
        let (_, mut replacements) = self.expanded(&|name| std::env::var(name).ok())?;
        replacements.retain(|replacement| !replacement.variables.is_empty());
        Ok(replacements)
    }

    fn expanded(&self, lookup: &dyn Fn(&str) -> Option<String>) -> Result<(Value, Vec<Replacement>), Mistake> {
        let malformed = |error: serde_yaml::Error| Mistake {
            file: self.name.clone(),
            line: error.location().map(|place| place.line()),
            message: format!("not valid YAML: {error}"),
        };
        let mut tree: Value = serde_yaml::from_str(&self.text).map_err(malformed)?;
        tree.apply_merge().map_err(malformed)?;
        let mut expansion = Expansion { lookup, replacements: Vec::new() };
        let tree = expansion.expand(tree, &mut Vec::new()).map_err(|fault| self.mistake(fault))?;
        Ok((tree, expansion.replacements))
    }

    fn parse_with<T: DeserializeOwned>(&self, lookup: &dyn Fn(&str) -> Option<String>) -> Result<T, Mistake> {
        let (mut tree, replacements) = self.expanded(lookup)?;
        loop {
            let mut fault = match decode(tree.clone()) {
                Ok(parsed) => return Ok(parsed),
                Err(fault) => fault,
            };
            if let Some(replacement) = replacements.iter().find(|replaced| replaced.path == fault.path) {
                if fault.message.starts_with("invalid type: string") && retype(&mut tree, replacement) {
                    continue;
                }
                if !replacement.value.is_empty() {
                    fault.message = fault.message.replace(&replacement.value, &replacement.written);
                }
            }
            return Err(self.mistake(fault));
        }
    }

    pub fn mistake(&self, fault: Fault) -> Mistake {
        Mistake { file: self.name.clone(), line: line_of(&self.text, &fault.path), message: fault.to_string() }
    }
}

/// A variable is text, but where a number or a flag is expected it may spell one.
fn retype(tree: &mut Value, replacement: &Replacement) -> bool {
    let node = replacement.path.iter().try_fold(tree, |node, key| match node {
        Value::Sequence(items) => items.get_mut(key.parse::<usize>().ok()?),
        _ => node.get_mut(key),
    });
    match (node, serde_yaml::from_str(&replacement.value)) {
        (Some(node), Ok(scalar @ (Value::Number(_) | Value::Bool(_)))) => {
            *node = scalar;
            true
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(deny_unknown_fields, default)]
    struct Sample {
        secret: String,
        concurrency: u32,
        nested: Vec<Sample>,
    }

    fn parse(text: &str) -> Result<Sample, String> {
        let lookup = |name: &str| match name {
            "TRICKY" => Some("a\"\nconcurrency: 9 # ${TRICKY}".to_owned()),
            "EIGHT" => Some("8".to_owned()),
            _ => None,
        };
        Document::new("sample.yaml", text).parse_with(&lookup).map_err(|mistake| mistake.to_string())
    }

    #[test]
    fn a_variable_stays_one_value_whatever_it_holds() {
        let sample = parse("secret: \"${TRICKY}\" # ${UNSET} in a comment").unwrap();
        assert_eq!((sample.secret.as_str(), sample.concurrency), ("a\"\nconcurrency: 9 # ${TRICKY}", 0));
    }

    #[test]
    fn a_variable_is_a_number_only_where_one_is_expected() {
        let sample = parse("secret: ${EIGHT}\nconcurrency: ${EIGHT}").unwrap();
        assert_eq!((sample.secret.as_str(), sample.concurrency), ("8", 8));
    }

    #[test]
    fn defaults_and_escapes() {
        assert_eq!(parse("secret: ${UNSET:-none}/$${EIGHT}/${EIGHT:-1}").unwrap().secret, "none/${EIGHT}/8");
    }

    #[test]
    fn mistakes_have_a_line_and_a_fix() {
        for (text, expected) in [
            (
                "secret: a\nnested:\n  - secret: b\n  - secret: c\n    concurency: 2",
                "sample.yaml:5: nested.1.concurency: unknown key `concurency`; did you mean `concurrency`?",
            ),
            ("\n\nsecret: ${UNSET}", "sample.yaml:3: secret: the environment variable UNSET is not set"),
            ("secret: a\n\tconcurrency: 1", "sample.yaml:2: not valid YAML"),
        ] {
            let message = parse(text).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
