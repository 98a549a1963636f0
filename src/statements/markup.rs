//! XML and OFX's SGML as a stream of tags, since a tree of a large statement would not fit in memory.

use encoding_rs::{Encoding, UTF_8};
use quick_xml::{
    Reader,
    events::{BytesRef, BytesStart, Event},
};

use super::{Refusal, source::LineCounter};

pub struct Tag<'a> {
    /// Without its namespace.
    pub name: &'a str,
    /// `None` on a closing tag.
    opening: Option<&'a BytesStart<'a>>,
    /// The text between the previous tag and this one, trimmed.
    pub text_before: &'a str,
    pub line: u32,
}

impl Tag<'_> {
    pub fn opens(&self) -> bool {
        self.opening.is_some()
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        let mut attributes = self.opening?.html_attributes();
        attributes.with_checks(false);
        let found = attributes.map_while(Result::ok).find(|found| found.key.as_ref().eq_ignore_ascii_case(name))?;
        Some(found.value.into_owned())
    }
}

/// Visits each tag. Tags need not be closed, and entities that the document declares are not expanded.
pub fn walk(document: &str, mut visit: impl FnMut(&Tag<'_>) -> Result<(), Refusal>) -> Result<(), Refusal> {
    let mut reader = Reader::from_str(document);
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;
    config.expand_empty_elements = true;
    let mut lines = LineCounter::new(document);
    let mut text = String::new();
    loop {
        let line = lines.line_at(reader.buffer_position() as usize);
        let event = reader.read_event().map_err(|error| Refusal::corrupt("file", error).at(line))?;
        let (name, opening) = match &event {
            Event::Start(tag) => (tag.local_name().into_inner(), Some(tag)),
            Event::End(tag) => (tag.local_name().into_inner(), None),
            Event::Eof => return Ok(()),
            other => {
                match other {
                    Event::Text(part) => text.push_str(part),
                    Event::CData(part) => text.push_str(part),
                    Event::GeneralRef(entity) => push_entity(&mut text, entity),
                    _ => {}
                }
                continue;
            }
        };
        visit(&Tag { name, opening, text_before: text.trim(), line })?;
        text.clear();
    }
}

/// Banks write HTML's entities in OFX too.
fn push_entity(text: &mut String, entity: &BytesRef<'_>) {
    for Ok(token) in html5gum::Tokenizer::new(&format!("&{};", &**entity)) {
        if let html5gum::Token::String(resolved) = token {
            text.push_str(&String::from_utf8_lossy(&resolved));
        }
    }
}

/// The legacy encoding that an XML declaration or an OFX header names.
pub fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(512)]);
    let (_, rest) = head.split_once(" encoding=").or_else(|| head.split_once("CHARSET:"))?;
    let label = rest.split(['"', '\'', '\r', '\n']).find(|label| !label.is_empty())?;
    let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    known(label).or_else(|| known(&format!("windows-{label}"))).filter(|found| found.output_encoding() != UTF_8)
}
