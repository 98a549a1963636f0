//! XML, OFX's SGML and HTML as a stream of tags, since a tree of a large statement would not fit in memory.

use quick_xml::{
    Reader,
    escape::resolve_xml_entity,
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

fn push_entity(text: &mut String, entity: &BytesRef<'_>) {
    const ACCENTS: [(&str, char); 6] = [
        ("acute", '\u{301}'),
        ("grave", '\u{300}'),
        ("tilde", '\u{303}'),
        ("circ", '\u{302}'),
        ("uml", '\u{308}'),
        ("cedil", '\u{327}'),
    ];
    let name: &str = entity;
    let accented = ACCENTS.iter().find_map(|(accent, mark)| Some((name.strip_suffix(accent)?, *mark)));
    match (entity.resolve_char_ref(), resolve_xml_entity(name), accented, name) {
        (Ok(Some(c)), ..) => text.push(c),
        (_, Some(known), ..) => text.push_str(known),
        (_, _, Some((letter, mark)), _) if letter.len() == 1 => text.extend(letter.chars().chain([mark])),
        (.., "nbsp") => text.push(' '),
        (.., "deg" | "ordm") => text.push('°'),
        _ => text.extend(["&", name, ";"]),
    }
}
