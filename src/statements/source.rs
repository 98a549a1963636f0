//! What kind of file some bytes are. A file's name says nothing: banks send text and xlsx as `.xls`.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::UTF_8;

use super::{Encoding, MAX_FILE_BYTES, Refusal, markup};

const HEAD_BYTES: usize = 4096;
const ENCODING_SAMPLE_BYTES: usize = 64 << 10;

pub enum Source<'a> {
    Xls,
    Xlsx,
    Ofx(Cow<'a, str>),
    Camt(Cow<'a, str>),
    Mt940(Cow<'a, str>),
    Html(Cow<'a, str>),
    Text(Cow<'a, str>),
}

pub fn identify(bytes: &[u8], encoding: Option<Encoding>) -> Result<Source<'_>, Refusal> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Refusal::too_large(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    match bytes {
        [b'P', b'K', 3 | 5, 4 | 6, ..] => return Ok(Source::Xlsx),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return Ok(Source::Xls),
        _ => {}
    }
    let text = encoding.map_or_else(|| text(bytes), |stated| stated.0.decode(bytes).0);
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\0');
    let head = start[..start.floor_char_boundary(HEAD_BYTES)].to_ascii_lowercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| head.contains(mark));
    let has_field = |tag| head.split(['\r', '\n']).any(|line| line.trim_start_matches("{4:").starts_with(tag));
    let control_chars = head.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=25)).count();
    if head.is_empty() {
        Err(Refusal::new("EMPTY_FILE", "the file is empty; download it again"))
    } else if head.starts_with("%pdf") {
        Err(Refusal::unsupported("PDF_FILE", "a PDF, whose figures cannot be read with certainty"))
    } else if head.starts_with("ofxheader") || (head.starts_with('<') && has(&["<ofx>", "<ofx ", "<?ofx"])) {
        Ok(Source::Ofx(text))
    } else if head.starts_with('<') && has(&["bktocstmr"]) {
        Ok(Source::Camt(text))
    } else if head.starts_with('<') && has(&["<html", "<!doctype html", "<table", "<body", "<head"]) {
        Ok(Source::Html(text))
    } else if head.starts_with("<?xml") {
        Err(Refusal::unsupported("UNSUPPORTED_FORMAT", "XML that is neither OFX nor CAMT"))
    } else if has_field(":25:") && (has_field(":20:") || has_field(":60")) {
        Ok(Source::Mt940(text))
    } else if control_chars * 50 > head.len() {
        Err(Refusal::unsupported("UNSUPPORTED_FORMAT", "neither text nor a workbook"))
    } else {
        Ok(Source::Text(text))
    }
}

/// A byte-order mark overrides the guess.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    guess_encoding(bytes).decode(bytes).0
}

fn guess_encoding(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    let Err(error) = str::from_utf8(bytes) else { return UTF_8 };
    // Banks cut texts at a count of bytes, and the detector would rule UTF-8 out for one halved letter.
    let whole: usize = bytes.utf8_chunks().map(|chunk| chunk.valid().chars().filter(|c| !c.is_ascii()).count()).sum();
    if whole >= bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() {
        return UTF_8;
    }
    markup::declared_encoding(bytes).unwrap_or_else(|| {
        let from = error.valid_up_to().saturating_sub(HEAD_BYTES);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[from..bytes.len().min(from + ENCODING_SAMPLE_BYTES)], false);
        detector.guess(Some(b"es"), Utf8Detection::Deny)
    })
}

/// Turns ascending byte offsets into line numbers, with any kind of line end.
pub struct LineCounter<'a> {
    bytes: &'a [u8],
    offset: usize,
    line: u32,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), offset: 0, line: 1 }
    }

    pub fn line_at(&mut self, offset: usize) -> u32 {
        let offset = offset.clamp(self.offset, self.bytes.len());
        let passed = &self.bytes[self.offset..offset];
        let count = |wanted: u8| passed.iter().filter(|byte| **byte == wanted).count();
        let mut ends = count(b'\n');
        if passed.contains(&b'\r') {
            let is_lone_return = |at: &usize| self.bytes[*at] == b'\r' && self.bytes.get(at + 1) != Some(&b'\n');
            ends += (self.offset..offset).filter(is_lone_return).count();
        }
        self.offset = offset;
        self.line += ends as u32;
        self.line
    }
}

/// Each line with its number, with any kind of line end.
pub fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}
